#include "allocator/jemalloc/extents.h"

#include "allocator/jemalloc/resident.h"

#include <sys/param.h>

/* Descriptors may have been made since the used part of their base block was read. */
#define NEW_DESCRIPTORS_REACH (2ULL << 20)
/* A smaller dirty extent is taken to be resident, which spares a system call for each. */
#define MEASURED_SIZE (256 << 10)
#define MEASURED_PAGES 512
#define RECHECKS 3

static bool tree_names(struct extent_search *search, uint64_t page, uint64_t descriptor,
                       bool may_read)
{
    const uint64_t *copied = rtree_copy_entry(search->rtree, page);
    uint64_t entry = 0;

    if (copied && rtree_entry_descriptor(*copied) == descriptor)
        return true;
    if (may_read)
        rtree_read_entries(search->rtree, page, &entry, 1);
    return rtree_entry_descriptor(entry) == descriptor;
}

static void clear_entry(struct extent_search *search, uint64_t page, uint64_t descriptor)
{
    uint64_t *copied = rtree_copy_entry(search->rtree, page);

    if (copied && rtree_entry_descriptor(*copied) == descriptor)
        *copied = 0;
}

/* A large block may have been freed without ever being touched. Its first pages stand for all. */
static uint64_t resident_size(struct process_image *image, const struct extent *extent)
{
    uint64_t size = extent->end - extent->start;
    size_t count = MIN(size / image->page_size, MEASURED_PAGES), resident = 0;
    uint8_t uses[MEASURED_PAGES];

    if (size < MEASURED_SIZE || !count)
        return size;
    image_pages(image, extent->start, uses, count);
    for (size_t i = 0; i < count; i++)
        resident += uses[i] != PAGE_UNUSED;
    return size / count * resident;
}

/* An extent that is newer than the copy of the tree counts too. Otherwise a busy heap would lose
 * the extents that are freed during the walk, and not gain those that replace them. */
static bool add_if_current(struct extent_search *search, const struct extent *extent,
                           uint64_t descriptor)
{
    uint64_t page_size = layout_page(search->layout), last = extent->end - page_size;

    if (!tree_names(search, extent->start, descriptor, extent_is_active(extent)) ||
        (last != extent->start && !tree_names(search, last, descriptor, true)))
        return false;
    for (uint64_t page = extent->start; page < last; page += page_size) {
        clear_entry(search, page, descriptor);
        if (extent->use != EXTENT_SLAB)
            break;
    }
    clear_entry(search, last, descriptor);
    if (extent_is_active(extent))
        region_map_add(search->map, extent, descriptor);
    else
        search->walk->add_range(search->walk, HEAP_RANGE_BLOCKS, extent->start, extent->end);
    if (extent->use == EXTENT_DIRTY)
        search->dirty_bytes += resident_size(search->walk->image, extent);
    return true;
}

static void search_range(struct extent_search *search, uint64_t start, uint64_t end)
{
    size_t step = search->layout->is_5_2 ? 64 : 128, size = layout_descriptor_size(search->layout);
    struct resident_reader reader =
        resident_reader_of(search->walk->image, roundup(start, step), end & -8ULL);
    uint64_t split[MAX_DESCRIPTOR_SIZE / 8];
    struct extent extent;

    while (resident_next(&reader))
        for (size_t i = 0; i < reader.count; i += step / 8) {
            const uint64_t *words = reader.words + i;
            uint64_t address = reader.address + i * 8;

            if (i + size / 8 > reader.count) {
                search->gaps |= image_read(reader.image, address, split, size);
                words = split;
            }
            if (layout_decode_extent(search->layout, words, &extent))
                add_if_current(search, &extent, address);
        }
    search->gaps |= reader.gaps;
}

/* The tree's leaves lie among the descriptors. */
static void search_block(struct extent_search *search, const struct base_block *block)
{
    const struct rtree_copy *rtree = search->rtree;
    size_t i = array_count_while(leaf, &rtree->leaves, leaf->address < block->start);
    uint64_t start = block->start;

    for (; i < rtree->leaves.count && rtree->leaves.items[i].address < block->end; i++) {
        search_range(search, start, rtree->leaves.items[i].address);
        start = rtree->leaves.items[i].address + layout_node_size(search->layout);
    }
    search_range(search, start, MIN(block->end, block->used_end + NEW_DESCRIPTORS_REACH));
}

/* Whether an entry that no descriptor matched is explained by a change during the walk. */
static bool recheck(struct extent_search *search, uint64_t page, uint64_t entry)
{
    uint64_t descriptor = rtree_entry_descriptor(entry), words[MAX_DESCRIPTOR_SIZE / 8], now;
    struct extent extent;

    for (int i = 0; i < RECHECKS; i++) {
        if (!image_read(search->walk->image, descriptor, words,
                        layout_descriptor_size(search->layout)) &&
            layout_decode_extent(search->layout, words, &extent) &&
            (!extent_is_active(&extent) || (extent.start <= page && page < extent.end &&
                                            add_if_current(search, &extent, descriptor))))
            return true;
        rtree_read_entries(search->rtree, page, &now, 1);
        if (now != entry)
            return true;
    }
    return false;
}

static void add_unread(struct extent_search *search, uint64_t start, uint64_t end)
{
    search->walk->add_range(search->walk, HEAP_RANGE_UNREAD, start, end);
    search->unread_bytes += end - start;
}

/* An active entry that is left over, and is still in the tree, has a descriptor that is corrupt or
 * swapped out. Its extent reaches to the last of the following entries that name the same one. */
static void search_left_entries(struct extent_search *search)
{
    uint64_t bad_descriptor = 0, bad_start = 0, bad_end = 0, now[SECTION_PAGES];
    uint64_t page_size = layout_page(search->layout);

    array_each (section, &search->rtree->sections) {
        bool has_read = false;

        for (size_t i = 0; i < SECTION_PAGES && !image_has_ended(search->walk->image); i++) {
            uint64_t entry = section->entries[i], page = section->first_page + i * page_size;

            if (entry && rtree_entry_descriptor(entry) == bad_descriptor) {
                bad_end = page + page_size;
            } else if (rtree_entry_is_active(search->layout, entry)) {
                if (!has_read)
                    rtree_read_entries(search->rtree, section->first_page, now, SECTION_PAGES);
                has_read = true;
                if (rtree_entry_descriptor(now[i]) != rtree_entry_descriptor(entry) ||
                    recheck(search, page, now[i]))
                    continue;
                if (bad_descriptor)
                    add_unread(search, bad_start, bad_end);
                bad_descriptor = rtree_entry_descriptor(entry);
                bad_start = page;
                bad_end = page + page_size;
            }
        }
    }
    if (bad_descriptor)
        add_unread(search, bad_start, bad_end);
}

void extents_search(struct extent_search *search)
{
    array_each (block, &search->blocks->list)
        search_block(search, block);
    search_left_entries(search);
}
