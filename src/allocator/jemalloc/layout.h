/* Where the versions of jemalloc keep what a heap walk reads. All have addresses of 48 bits and no
 * debugging fields. Their page is chosen when they are built, and may be larger than the kernel's.
 */
#pragma once

#include "base/base.h"

#define JEMALLOC_SMALLEST_PAGE 4096ULL
#define JEMALLOC_ADDRESS_BITS 48
#define JEMALLOC_ADDRESS_END (1ULL << JEMALLOC_ADDRESS_BITS)
/* Each doubling of the page doubles the bitmap of a slab, with which a descriptor ends. */
#define DESCRIPTOR_SIZE_FOR(page_shift) ((page_shift) == 12 ? 128 : (page_shift) == 14 ? 328 : 1112)
#define MAX_DESCRIPTOR_SIZE DESCRIPTOR_SIZE_FOR(16)
/* A base block starts with two words and a descriptor. In an arena's oldest, the `base_t` is next.
 */
#define BASE_OFFSET_FOR(page_shift) ((16 + DESCRIPTOR_SIZE_FOR(page_shift) + 63) / 64 * 64)
/* The radix tree has two levels, which share the bits of a page's number evenly. */
#define RTREE_NODE_SIZE_FOR(page_shift) (8ULL << (JEMALLOC_ADDRESS_BITS - (page_shift)) / 2)

/* A thread's state is its `tsd_t`. Offsets are in bytes. */
struct jemalloc_layout {
    const char *version;
    bool is_5_2; /* which has other descriptors and cache bins than 5.3 */
    uint8_t quantum;
    uint8_t page_shift;
    /* From the start of a thread's state. */
    uint16_t status;
    uint16_t cache_is_enabled;
    uint16_t ring_link;   /* to the next thread's state, and then to the one before */
    uint16_t leaf_cache;  /* of the radix tree */
    uint16_t arena_table; /* a pointer to a block of jemalloc's own; 0 if there is none */
    uint16_t cache;
    /* From the start of a cache. */
    uint16_t small_bins;
    uint16_t large_bins;
    uint16_t large_bin_count;
    /* In 5.3 a cache starts with a pointer to its slow part. At this offset, that has a pointer to
     * the block that holds the bins' stacks, and then one back to the cache. */
    uint16_t stacks;
};

/* Ends with one that has no version. */
extern const struct jemalloc_layout jemalloc_layouts[];

static inline uint64_t layout_page(const struct jemalloc_layout *layout)
{
    return 1ULL << layout->page_shift;
}

static inline size_t layout_descriptor_size(const struct jemalloc_layout *layout)
{
    return DESCRIPTOR_SIZE_FOR(layout->page_shift);
}

/* Of the radix tree's root, and of a leaf. */
static inline uint64_t layout_node_size(const struct jemalloc_layout *layout)
{
    return RTREE_NODE_SIZE_FOR(layout->page_shift);
}

/* The memory that one leaf stands for. */
static inline uint64_t layout_leaf_span(const struct jemalloc_layout *layout)
{
    return layout_node_size(layout) / sizeof(uint64_t) * layout_page(layout);
}

enum extent_use {
    EXTENT_SLAB,
    EXTENT_LARGE,
    EXTENT_DIRTY, /* free, and not yet given back to the kernel; muzzy ones too */
    EXTENT_RETAINED,
};

/* A run of pages, as its descriptor gives it. */
struct extent {
    uint64_t start;
    uint64_t end;
    uint64_t first_block;
    enum extent_use use;
    /* The rest is set for slabs and large extents. */
    unsigned size_class;
    unsigned regions;            /* the places for a block; one in a large extent */
    const uint64_t *free_bitmap; /* of a slab; it points into the descriptor */
};

static inline bool extent_is_active(const struct extent *extent)
{
    return extent->use == EXTENT_SLAB || extent->use == EXTENT_LARGE;
}

unsigned layout_small_classes(const struct jemalloc_layout *layout);
unsigned layout_classes(const struct jemalloc_layout *layout);
uint64_t layout_class_size(const struct jemalloc_layout *layout, unsigned size_class);
/* Returns false if the bytes cannot be a descriptor. */
bool layout_decode_extent(const struct jemalloc_layout *layout, const uint64_t *descriptor,
                          struct extent *out);
