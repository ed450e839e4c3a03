#include "allocator/jemalloc/rtree.h"

#include "allocator/jemalloc/resident.h"

#include <stdlib.h>
#include <string.h>

/* Enough for 16 TiB of heap. */
#define MAX_LEAVES 16384

/* Leaves that overlapped would make the copy larger than the process. */
static bool add_leaf(struct rtree_copy *copy, struct base_blocks *blocks, struct rtree_leaf added)
{
    const struct base_block *block = base_blocks_discover(blocks, copy->image, added.address);
    size_t below =
        array_count_while(leaf, &copy->leaves, leaf->address + RTREE_NODE_SIZE <= added.address);
    size_t above = copy->leaves.count - below;

    if (!block || added.address % 64 || block->end - added.address < RTREE_NODE_SIZE ||
        copy->leaves.count == MAX_LEAVES ||
        (above && copy->leaves.items[below].address < added.address + RTREE_NODE_SIZE))
        return false;
    array_add(&copy->leaves);
    memmove(&copy->leaves.items[below + 1], &copy->leaves.items[below], above * sizeof(added));
    copy->leaves.items[below] = added;
    *(uint64_t *)table_put(&copy->leaf_addresses, added.first_page / RTREE_LEAF_SPAN) =
        added.address;
    return true;
}

/* Pages come in rising order. */
static void add_entry(struct rtree_copy *copy, uint64_t page, uint64_t entry)
{
    uint64_t first_page = page & -SECTION_SPAN;

    if (!copy->last_used.entries || copy->last_used.first_page != first_page) {
        copy->last_used =
            (struct rtree_section){first_page, memory_new(SECTION_PAGES, sizeof(uint64_t))};
        *array_add(&copy->sections) = copy->last_used;
        *(uint64_t **)table_put(&copy->section_entries, page / SECTION_SPAN) =
            copy->last_used.entries;
    }
    copy->last_used.entries[(page - first_page) / JEMALLOC_PAGE] = entry;
}

static void read_leaf(struct rtree_copy *copy, struct base_blocks *blocks, struct rtree_leaf leaf)
{
    struct resident_reader reader =
        resident_reader_of(copy->image, leaf.address, leaf.address + RTREE_NODE_SIZE);
    struct base_block last = {0};

    while (resident_next(&reader)) {
        uint64_t page = leaf.first_page + (reader.address - leaf.address) / 8 * JEMALLOC_PAGE;

        for (size_t i = 0; i < reader.count; i++, page += JEMALLOC_PAGE) {
            uint64_t descriptor = rtree_entry_descriptor(reader.words[i]);

            if (!descriptor)
                continue;
            add_entry(copy, page, reader.words[i]);
            if (descriptor < last.start || descriptor >= last.end) {
                const struct base_block *block =
                    base_blocks_discover(blocks, copy->image, descriptor);

                last = block ? *block : last;
            }
        }
    }
    copy->gaps |= reader.gaps;
}

void rtree_copy_read(struct rtree_copy *out, struct process_image *image, uint64_t root,
                     struct base_blocks *blocks)
{
    struct resident_reader reader = resident_reader_of(image, root, root + RTREE_NODE_SIZE);

    *out = (struct rtree_copy){.image = image,
                               .leaf_addresses = TABLE_OF(uint64_t),
                               .section_entries = TABLE_OF(uint64_t *)};
    while (resident_next(&reader))
        for (size_t i = 0; i < reader.count; i++) {
            struct rtree_leaf leaf = {reader.words[i],
                                      ((reader.address - root) / 8 + i) * RTREE_LEAF_SPAN};

            if (leaf.address && add_leaf(out, blocks, leaf))
                read_leaf(out, blocks, leaf);
            else if (leaf.address)
                out->is_damaged = true;
        }
    out->gaps |= reader.gaps;
}

void rtree_copy_free(struct rtree_copy *copy)
{
    array_each (section, &copy->sections)
        free(section->entries);
    array_free(&copy->sections);
    array_free(&copy->leaves);
    table_free(&copy->leaf_addresses);
    table_free(&copy->section_entries);
}

uint64_t *rtree_copy_entry(struct rtree_copy *copy, uint64_t page)
{
    if (!copy->last_used.entries || page - copy->last_used.first_page >= SECTION_SPAN) {
        uint64_t **entries = table_find(&copy->section_entries, page / SECTION_SPAN);

        if (!entries)
            return NULL;
        copy->last_used = (struct rtree_section){page & -SECTION_SPAN, *entries};
    }
    return &copy->last_used.entries[page % SECTION_SPAN / JEMALLOC_PAGE];
}

void rtree_read_entries(const struct rtree_copy *copy, uint64_t page, uint64_t *out, size_t count)
{
    const uint64_t *leaf = table_find(&copy->leaf_addresses, page / RTREE_LEAF_SPAN);

    if (leaf)
        image_read(copy->image, *leaf + page % RTREE_LEAF_SPAN / JEMALLOC_PAGE * sizeof(*out), out,
                   count * sizeof(*out));
    else
        memset(out, 0, count * sizeof(*out));
}
