/* A copy of jemalloc's radix tree, which maps the first and last page of each extent, and every
 * page of a slab, to its descriptor. The root points to leaves, which have the entries. */
#pragma once

#include "allocator/jemalloc/base_blocks.h"
#include "allocator/jemalloc/layout.h"

/* Tables with an item for each page are made in sections of this many. */
#define SECTION_PAGES 512

struct rtree_leaf {
    uint64_t address;
    uint64_t first_page; /* the address that its first entry stands for */
};

struct rtree_section {
    uint64_t first_page;
    uint64_t *entries;
};

struct rtree_copy {
    struct process_image *image;
    const struct jemalloc_layout *layout;
    ARRAY(struct rtree_leaf) leaves;      /* by rising address; they do not overlap */
    struct table leaf_addresses;          /* uint64_t, by their place in the root */
    ARRAY(struct rtree_section) sections; /* those with an entry, by rising page */
    struct table section_entries;         /* uint64_t *, by their first page's address */
    struct rtree_section last_used;
    unsigned gaps;   /* the bits of enum read_gap */
    bool is_damaged; /* the root points to something that is not a leaf */
};

static inline uint64_t rtree_entry_descriptor(uint64_t entry)
{
    return entry & (JEMALLOC_ADDRESS_END - 64);
}

/* Whether the entry gives its extent a size class, and no state but active. */
static inline bool rtree_entry_is_active(const struct jemalloc_layout *layout, uint64_t entry)
{
    return rtree_entry_descriptor(entry) && !(entry & 0x1c) && entry >> 48 < layout_classes(layout);
}

/* It adds the base blocks that hold the leaves and the descriptors to `blocks`. */
void rtree_copy_read(struct rtree_copy *out, struct process_image *image,
                     const struct jemalloc_layout *layout, uint64_t root,
                     struct base_blocks *blocks);
void rtree_copy_free(struct rtree_copy *copy);

/* The copy's entry for a page, or NULL if there is none near it. */
uint64_t *rtree_copy_entry(struct rtree_copy *copy, uint64_t page);
/* Reads entries from the process again. They must be in one section. */
void rtree_read_entries(const struct rtree_copy *copy, uint64_t page, uint64_t *out, size_t count);
