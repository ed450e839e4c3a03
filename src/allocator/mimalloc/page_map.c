#include "allocator/mimalloc/page_map.h"

#include "allocator/mimalloc/arenas.h"

#include <stdlib.h>
#include <sys/param.h>

#define SUBMAP_ENTRIES (MIMALLOC_3_SUBMAP_MASK + 1ULL)
#define SUBMAP_BYTES (8 * SUBMAP_ENTRIES)
#define PROOF_PAGES 64

/* Offsets in a descriptor. From 3.4 on, it has the first block's distance in words and not its
 * address, and it is shorter. Secure and debugging builds have two more words before the origin. */
#define ORIGIN_WITH_ADDRESS 96
#define ORIGIN_WITH_DISTANCE 88
static const struct page_fields fields = {20, 18, 16, 8, 24, 32};

struct map_walker {
    struct read_cache reads;
    struct data_copy root;
    struct table submaps; /* those that have been met, as keys */
    uint64_t slice;       /* the next one to look up */
    bool has_lost_entries;
};

static struct map_walker map_walker_open(struct process_image *image, struct code_range root)
{
    /* The first slice stands for NULL. */
    struct map_walker walker = {
        read_cache_open(image, LONG_LINE), {0}, TABLE_OF(uint64_t), 1, false};

    walker.root = data_copy_read(image, root.start, root.end);
    walker.has_lost_entries = walker.root.gaps & ~READ_ABSENT;
    return walker;
}

static void map_walker_close(struct map_walker *walker)
{
    read_cache_close(&walker->reads);
    table_free(&walker->submaps);
    free(walker->root.words);
}

/* No two entries of the root share a submap, which bounds a walk by the resident memory. */
static bool enter_submap(struct map_walker *walker, uint64_t index)
{
    uint64_t submap = walker->root.words[index];
    uint64_t *owner = table_put(&walker->submaps, submap / SUBMAP_BYTES);

    if (!*owner && submap < ADDRESS_LIMIT && submap % 4096 == 0)
        *owner = index + 1;
    walker->has_lost_entries |= *owner != index + 1;
    return *owner == index + 1;
}

/* Moves on to the next slice that has an entry, and gives that entry; or 0 at the end. */
static uint64_t next_entry(struct map_walker *walker)
{
    for (uint64_t index = walker->slice / SUBMAP_ENTRIES; index < walker->root.count;
         walker->slice = ++index * SUBMAP_ENTRIES) {
        if (!walker->root.words[index] || !enter_submap(walker, index))
            continue;
        while (walker->slice / SUBMAP_ENTRIES == index && !image_has_ended(walker->reads.image)) {
            uint64_t entries[64], count = COUNT_OF(entries) - walker->slice % COUNT_OF(entries);
            uint64_t address = walker->root.words[index] + 8 * (walker->slice % SUBMAP_ENTRIES);
            unsigned gaps = read_cache_read(&walker->reads, address, entries, 8 * count);

            walker->has_lost_entries |= gaps & ~READ_ABSENT;
            for (size_t i = 0; i < count; i++, walker->slice++)
                if (entries[i])
                    return entries[i];
        }
    }
    return 0;
}

/* A descriptor starts its page, or lies in a table of its arena. */
static bool place_page(struct mimalloc_page *page, size_t origin_offset, uint64_t first_block,
                       uint64_t address)
{
    uint64_t reserved = descriptor_field(page, fields.reserved, 2), most = ADDRESS_LIMIT;
    struct mimalloc_origin origin;

    memcpy(&origin, page->bytes + origin_offset, sizeof(origin));
    page->first_block = first_block;
    page->block_size = descriptor_field(page, MIMALLOC_3_BLOCK_SIZE, 8);
    page->area.start = page->descriptor;
    if (origin.kind == ORIGIN_ARENA) {
        page->area.start = origin.base + origin.first_slice * MIMALLOC_SLICE;
        most = origin.slices * MIMALLOC_SLICE;
    } else if (origin.kind != ORIGIN_MAPPING || origin.base > page->descriptor || reserved == 0) {
        return false;
    }
    if (page->area.start % MIMALLOC_SLICE || page->area.start > address ||
        first_block - page->area.start > MIMALLOC_SLICE || page->block_size >= ADDRESS_LIMIT)
        return false;
    page->area.end = roundup(first_block + reserved * page->block_size, MIMALLOC_SLICE);
    return address < page->area.end && page->area.end - page->area.start <= most &&
           mimalloc_page_is_sound(page);
}

static bool read_page(struct map_walker *walker, uint64_t descriptor, struct mimalloc_page *page)
{
    uint64_t address = walker->slice * MIMALLOC_SLICE;

    *page = (struct mimalloc_page){descriptor, .fields = &fields};
    if (image_read(walker->reads.image, descriptor, page->bytes, sizeof(page->bytes)) &
        ~READ_ABSENT)
        return false;

    uint64_t first = descriptor_field(page, MIMALLOC_3_FIRST_BLOCK, 8);
    return place_page(page, ORIGIN_WITH_ADDRESS, first, address) ||
           place_page(page, ORIGIN_WITH_DISTANCE, descriptor + 8 * (uint64_t)(uint32_t)first,
                      address);
}

/* Whether one of the first pages can be read, or there are none. */
static bool is_layout_known(struct process_image *image, struct code_range root)
{
    struct map_walker walker = map_walker_open(image, root);
    struct mimalloc_page page;
    bool is_known = false;
    size_t count = 0;

    for (uint64_t entry; !is_known && count < PROOF_PAGES && (entry = next_entry(&walker));
         count++, walker.slice++)
        is_known = read_page(&walker, entry, &page);
    map_walker_close(&walker);
    return is_known || !count;
}

struct mimalloc_page_map mimalloc_find_page_map(struct process_image *image)
{
    struct mimalloc_page_map map = {0};

    array_each (file, &image->files) {
        struct code_range root = mimalloc_find_root(image, file);

        if (root.end && map.file)
            map.other_maps++;
        else if (root.end)
            map = (struct mimalloc_page_map){file, root, 0, is_layout_known(image, root)};
    }
    return map;
}

static uint64_t resident_in_arenas(struct process_image *image,
                                   const struct mimalloc_arenas *arenas, uint64_t start,
                                   uint64_t end)
{
    uint64_t bytes = 0;

    for (size_t i = 0; start < end && i < arenas->list.count; i++)
        bytes += resident_bytes(image, MAX(start, arenas->list.items[i].start),
                                MIN(end, arenas->list.items[i].end));
    return bytes;
}

static void report_page(struct slots *slots, const struct mimalloc_arenas *arenas,
                        struct mimalloc_page *page)
{
    struct heap_walk *walk = slots->walk;
    size_t below = array_count_while(arena, &arenas->list, arena->start <= page->area.start);

    if (!below || page->area.end > arenas->list.items[below - 1].end)
        walk->add_range(walk, HEAP_RANGE_BLOCKS, page->area.start, page->area.end);
    if (page->descriptor == page->area.start)
        walk->add_range(walk, HEAP_RANGE_METADATA, page->descriptor, page->first_block);
    mimalloc_report_page(slots, page);
}

/* The map has only the first slices of a huge page, so one that cannot be read may reach up to the
 * next page or the end of its mapping. */
static struct code_range unread_from(const struct process_image *image, uint64_t start)
{
    const struct maps_entry *mapping = image_mapping_at(image, start);

    return (struct code_range){start, mapping ? mapping->end : start + MIMALLOC_SLICE};
}

/* Returns the resident bytes of the arenas' slices that are in no page. */
static uint64_t walk_pages(struct map_walker *walker, const struct mimalloc_arenas *arenas,
                           struct slots *slots)
{
    struct process_image *image = slots->walk->image;
    uint64_t done = 0, last_entry = 0, retried = 0, free_bytes = 0;
    struct code_range unread = {0};
    struct mimalloc_page page;

    for (uint64_t entry; (entry = next_entry(walker)); read_cache_expire(&walker->reads)) {
        uint64_t address = walker->slice * MIMALLOC_SLICE;

        if (entry == last_entry && address == done) {
            /* Some versions enter one slice too many for a block with a large alignment. */
            walker->slice++;
        } else if (read_page(walker, entry, &page) && page.area.start >= done) {
            slots_report_unread(slots, unread.start, MIN(unread.end, page.area.start));
            unread = (struct code_range){0};
            report_page(slots, arenas, &page);
            free_bytes += resident_in_arenas(image, arenas, done, page.area.start);
            done = page.area.end;
            last_entry = entry;
            walker->slice = done / MIMALLOC_SLICE;
        } else if (retried != address) {
            retried = address;
        } else {
            if (address >= unread.end) {
                slots_report_unread(slots, unread.start, unread.end);
                unread = unread_from(image, address);
            }
            walker->slice++;
        }
    }
    slots_report_unread(slots, unread.start, unread.end);
    return free_bytes + resident_in_arenas(image, arenas, done, ADDRESS_LIMIT);
}

static void report_submaps(const struct map_walker *walker, struct heap_walk *walk)
{
    table_each (slot, &walker->submaps) {
        uint64_t owner = *(uint64_t *)table_value(&walker->submaps, slot);

        /* The first one is shorter in some versions. */
        if (owner > 1)
            walk->add_range(walk, HEAP_RANGE_METADATA, walker->root.words[owner - 1],
                            walker->root.words[owner - 1] + SUBMAP_BYTES);
    }
}

uint64_t mimalloc_walk_page_map(const struct mimalloc_page_map *map, struct slots *slots)
{
    struct heap_walk *walk = slots->walk;
    struct mimalloc_arenas arenas = mimalloc_report_arenas(walk, map->file);
    struct map_walker walker = map_walker_open(walk->image, map->root);
    uint64_t free_bytes = walk_pages(&walker, &arenas, slots);

    walk->add_range(walk, HEAP_RANGE_METADATA, map->root.start, map->root.end);
    report_submaps(&walker, walk);
    if (walker.has_lost_entries && !image_has_ended(walk->image)) {
        array_each (arena, &arenas.list)
            walk->add_range(walk, HEAP_RANGE_UNREAD, arena->start, arena->end);
        snprintf(
            walk->gap, sizeof(walk->gap),
            "a part of the page map of %s is corrupt or swapped out, so its pages were not walked",
            walk->title);
    }
    map_walker_close(&walker);
    array_free(&arenas.list);
    return free_bytes;
}
