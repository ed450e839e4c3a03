/* The heap of mimalloc 2. It is made of segments, each of which is aligned to 32 MiB and starts
 * with a descriptor for each of its slices. */
#pragma once

#include "allocator/mimalloc/pages.h"

struct mimalloc_segment {
    uint64_t start;
    uint64_t slices;
    uint64_t descriptors; /* their address */
};

struct mimalloc_segments {
    ARRAY(struct mimalloc_segment) list; /* by rising address */
    const struct segment_layout *layout; /* NULL if none that is known fits them */
    struct table heaps;                  /* the addresses of the pages' owners, as keys */
};

/* It is quick on a process that has none. */
struct mimalloc_segments mimalloc_find_segments(struct process_image *image);
void mimalloc_segments_free(struct mimalloc_segments *segments);
/* Needs a layout. Returns the resident bytes of the slices that are in no page. */
uint64_t mimalloc_walk_segments(const struct mimalloc_segments *segments, struct slots *slots);
/* The variable that says how long mimalloc keeps such slices. */
const char *mimalloc_segments_setting(const struct mimalloc_segments *segments);
