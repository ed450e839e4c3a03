/* Reads the descriptors of all extents. Base blocks also hold descriptors that are no longer used,
 * so one counts only if the radix tree names it for its extent's first and last page. */
#pragma once

#include "allocator/jemalloc/regions.h"
#include "allocator/jemalloc/rtree.h"

struct extent_search {
    struct heap_walk *walk; /* gets the ranges of the free extents, and of unreadable ones */
    const struct jemalloc_layout *layout;
    const struct base_blocks *blocks;
    struct rtree_copy *rtree; /* loses the entries that are accounted for */
    struct region_map *map;   /* gets the active extents */

    uint64_t dirty_bytes;
    uint64_t unread_bytes;
    unsigned gaps; /* the bits of enum read_gap */
};

void extents_search(struct extent_search *search);
