#include "allocator/jemalloc/regions.h"

#include "allocator/jemalloc/rtree.h"

#include <stdlib.h>
#include <sys/param.h>

/* The pages of a large extent by which it can be found. */
#define INDEXED_PAGES 4
/* The copies of jemalloc in a process can differ in their pages, so the map has its own. */
#define MAP_PAGE JEMALLOC_SMALLEST_PAGE
#define SECTION_SPAN (SECTION_PAGES * MAP_PAGE)

/* Joins what touches before it goes to the walk. */
struct region_report {
    struct heap_walk *walk;
    struct block_run run;
    uint64_t range_start;
    uint64_t range_end;
    uint64_t free_bytes;
};

static uint32_t *find_slot(struct region_map *map, uint64_t address, bool may_add)
{
    if (!map->last_used.extents || address - map->last_used.first_page >= SECTION_SPAN) {
        uint32_t **known = table_find(&map->section_extents, address / SECTION_SPAN);

        if (!known && !may_add)
            return NULL;
        map->last_used = (struct region_section){
            address & -SECTION_SPAN, known ? *known : memory_new(SECTION_PAGES, sizeof(uint32_t))};
        if (!known) {
            *array_add(&map->sections) = map->last_used;
            *(uint32_t **)table_put(&map->section_extents, address / SECTION_SPAN) =
                map->last_used.extents;
        }
    }
    return &map->last_used.extents[address % SECTION_SPAN / MAP_PAGE];
}

static uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (1ULL << count) - 1;
}

static uint64_t *bitmap_of(struct region_map *map, const struct active_extent *extent)
{
    return extent->regions > 64 ? &map->bitmaps.items[extent->in_use]
                                : &map->extents.items[extent - map->extents.items].in_use;
}

void region_map_add(struct region_map *map, const struct extent *extent, uint64_t descriptor)
{
    struct region_sizing *sizing = &map->instances.items[map->instances.count - 1];
    uint64_t size = extent->end - extent->start, pages = size / MAP_PAGE;
    struct active_extent added = {.first_block = extent->first_block,
                                  .descriptor = descriptor,
                                  .in_use = 1,
                                  .pages = (uint32_t)MIN(pages, UINT32_MAX),
                                  .regions = (uint16_t)extent->regions,
                                  .size_class = (uint8_t)extent->size_class,
                                  .instance = map->instances.count - 1,
                                  .is_slab = extent->use == EXTENT_SLAB};

    if (!added.is_slab) {
        sizing->is_padded |= extent->first_block != extent->start ||
                             (extent->size_class >= layout_small_classes(sizing->layout) &&
                              size == layout_class_size(sizing->layout, extent->size_class) +
                                          layout_page(sizing->layout));
        pages = MIN(pages, INDEXED_PAGES * layout_page(sizing->layout) / MAP_PAGE);
    } else if (extent->regions <= 64) {
        added.in_use = ~extent->free_bitmap[0] & low_bits(extent->regions);
    } else {
        added.in_use = map->bitmaps.count;
        for (unsigned i = 0; i < extent->regions; i += 64)
            *array_add(&map->bitmaps) =
                ~extent->free_bitmap[i / 64] & low_bits(extent->regions - i);
    }
    *array_add(&map->extents) = added;
    for (uint64_t i = 0; i < pages; i++)
        *find_slot(map, extent->start + i * MAP_PAGE, true) = (uint32_t)map->extents.count;
}

/* From 5.3.1 on, a large block is rounded to pages, and can be smaller than its class. */
static uint64_t region_size(const struct region_map *map, const struct active_extent *extent)
{
    const struct region_sizing *sizing = &map->instances.items[extent->instance];
    uint64_t class_size = layout_class_size(sizing->layout, extent->size_class);
    uint64_t room = extent->pages * MAP_PAGE, page = layout_page(sizing->layout);

    if (extent->is_slab)
        return class_size;
    room -= sizing->is_padded && room > page ? page : extent->first_block % page;
    return MIN(class_size, room);
}

bool region_map_find(struct region_map *map, uint64_t address, struct region *out)
{
    const uint32_t *slot = find_slot(map, address, false);

    if (!slot || !*slot)
        return false;

    const struct active_extent *extent = &map->extents.items[*slot - 1];
    uint64_t size = region_size(map, extent), index = (address - extent->first_block) / size;
    *out = (struct region){extent, (unsigned)index, extent->first_block + index * size, size};
    return address >= extent->first_block && index < extent->regions;
}

bool region_is_in_use(struct region_map *map, const struct region *region)
{
    return bitmap_of(map, region->extent)[region->index / 64] >> region->index % 64 & 1;
}

void region_set_free(struct region_map *map, const struct region *region)
{
    bitmap_of(map, region->extent)[region->index / 64] &= ~(1ULL << region->index % 64);
}

static void report_run(struct region_report *report, struct block_run run)
{
    struct block_run *last = &report->run;

    if (run.size == last->size && run.address == last->address + last->count * last->size &&
        last->count < UINT32_MAX - run.count) {
        last->count += run.count;
        return;
    }
    if (last->count)
        report->walk->add_blocks(report->walk, *last);
    *last = run;
}

static void report_range(struct region_report *report, uint64_t start, uint64_t end)
{
    if (start != report->range_end) {
        if (report->range_end)
            report->walk->add_range(report->walk, HEAP_RANGE_BLOCKS, report->range_start,
                                    report->range_end);
        report->range_start = start;
    }
    report->range_end = end;
}

static void report_extent(struct region_map *map, const struct active_extent *extent,
                          struct region_report *report)
{
    const uint64_t *bitmap = bitmap_of(map, extent);
    uint64_t size = region_size(map, extent);
    unsigned unused = extent->regions;

    for (unsigned base = 0; base < extent->regions; base += 64)
        for (uint64_t bits = bitmap[base / 64]; bits;) {
            unsigned first = __builtin_ctzll(bits);
            unsigned count = ~bits ? __builtin_ctzll(~(bits >> first)) : 64;

            report_run(report, (struct block_run){extent->first_block + (base + first) * size, size,
                                                  count, 0});
            bits &= ~low_bits(first + count);
            unused -= count;
        }
    report->free_bytes += extent->is_slab ? unused * size : 0;
}

static int by_page(const void *left, const void *right)
{
    const struct region_section *a = left, *b = right;

    return (a->first_page > b->first_page) - (a->first_page < b->first_page);
}

uint64_t region_map_report(struct region_map *map, struct heap_walk *walk)
{
    struct region_report report = {.walk = walk};

    if (map->sections.count)
        qsort(map->sections.items, map->sections.count, sizeof(*map->sections.items), by_page);
    array_each (section, &map->sections)
        for (size_t i = 0; i < SECTION_PAGES; i++) {
            uint64_t page = section->first_page + i * MAP_PAGE;

            /* Extents overlap only if one was freed during the walk, and the other made. */
            if (!section->extents[i] || page < report.range_end)
                continue;

            const struct active_extent *extent = &map->extents.items[section->extents[i] - 1];
            if ((extent->first_block &
                 -layout_page(map->instances.items[extent->instance].layout)) == page) {
                report_range(&report, page, page + extent->pages * MAP_PAGE);
                report_extent(map, extent, &report);
            }
        }
    report_run(&report, (struct block_run){0});
    report_range(&report, 0, 0);
    return report.free_bytes;
}

void region_map_free(struct region_map *map)
{
    array_each (section, &map->sections)
        free(section->extents);
    array_free(&map->sections);
    array_free(&map->instances);
    array_free(&map->extents);
    array_free(&map->bitmaps);
    table_free(&map->section_extents);
}
