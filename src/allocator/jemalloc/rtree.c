#include "allocator/jemalloc/rtree.h"

#include "allocator/jemalloc/resident.h"

#include <stdlib.h>
#include <string.h>

/* Enough for 16 TiB of heap, or more with larger pages. */
#define MAX_LEAVES 16384

static uint64_t section_span(const struct rtree_copy *copy)
{
    return SECTION_PAGES * layout_page(copy->layout);
}

/* Leaves that overlapped would make the copy larger than the process. */
static bool add_leaf(struct rtree_copy *copy, struct base_blocks *blocks, struct rtree_leaf added)
{
    const struct base_block *block = base_blocks_discover(blocks, copy->image, added.address);
    uint64_t node_size = layout_node_size(copy->layout);
    size_t below =
        array_count_while(leaf, &copy->leaves, leaf->address + node_size <= added.address);
    size_t above = copy->leaves.count - below;

    if (!block || added.address % 64 || block->end - added.address < node_size ||
        copy->leaves.count == MAX_LEAVES ||
        (above && copy->leaves.items[below].address < added.address + node_size))
        return false;
    array_add(&copy->leaves);
    memmove(&copy->leaves.items[below + 1], &copy->leaves.items[below], above * sizeof(added));
    copy->leaves.items[below] = added;
    *(uint64_t *)table_put(&copy->leaf_addresses,
                           added.first_page / layout_leaf_span(copy->layout)) = added.address;
    return true;
}

/* Pages come in rising order. */
static void add_entry(struct rtree_copy *copy, uint64_t page, uint64_t entry)
{
    uint64_t first_page = page & -section_span(copy);

    if (!copy->last_used.entries || copy->last_used.first_page != first_page) {
        copy->last_used =
            (struct rtree_section){first_page, memory_new(SECTION_PAGES, sizeof(uint64_t))};
        *array_add(&copy->sections) = copy->last_used;
        *(uint64_t **)table_put(&copy->section_entries, first_page) = copy->last_used.entries;
    }
    copy->last_used.entries[(page - first_page) >> copy->layout->page_shift] = entry;
}

static void read_leaf(struct rtree_copy *copy, struct base_blocks *blocks, struct rtree_leaf leaf)
{
    struct resident_reader reader = resident_reader_of(
        copy->image, leaf.address, leaf.address + layout_node_size(copy->layout));
    struct base_block last = {0};

    while (resident_next(&reader)) {
        uint64_t page =
            leaf.first_page + (reader.address - leaf.address) / 8 * layout_page(copy->layout);

        for (size_t i = 0; i < reader.count; i++, page += layout_page(copy->layout)) {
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

void rtree_copy_read(struct rtree_copy *out, struct process_image *image,
                     const struct jemalloc_layout *layout, uint64_t root,
                     struct base_blocks *blocks)
{
    struct resident_reader reader =
        resident_reader_of(image, root, root + layout_node_size(layout));

    *out = (struct rtree_copy){.image = image,
                               .layout = layout,
                               .leaf_addresses = TABLE_OF(uint64_t),
                               .section_entries = TABLE_OF(uint64_t *)};
    while (resident_next(&reader))
        for (size_t i = 0; i < reader.count; i++) {
            struct rtree_leaf leaf = {reader.words[i],
                                      ((reader.address - root) / 8 + i) * layout_leaf_span(layout)};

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
    if (!copy->last_used.entries || page - copy->last_used.first_page >= section_span(copy)) {
        uint64_t **entries = table_find(&copy->section_entries, page & -section_span(copy));

        if (!entries)
            return NULL;
        copy->last_used = (struct rtree_section){page & -section_span(copy), *entries};
    }
    return &copy->last_used
                .entries[(page - copy->last_used.first_page) >> copy->layout->page_shift];
}

void rtree_read_entries(const struct rtree_copy *copy, uint64_t page, uint64_t *out, size_t count)
{
    const uint64_t *leaf = table_find(&copy->leaf_addresses, page / layout_leaf_span(copy->layout));

    if (leaf)
        image_read(copy->image,
                   *leaf + page % layout_leaf_span(copy->layout) / layout_page(copy->layout) *
                               sizeof(*out),
                   out, count * sizeof(*out));
    else
        memset(out, 0, count * sizeof(*out));
}
