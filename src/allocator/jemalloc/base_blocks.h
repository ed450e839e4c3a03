/* jemalloc keeps its records in base blocks, which are mappings of their own. Each arena has a list
 * of them, and the oldest holds the list's head. */
#pragma once

#include "process/image.h"

#define BASE_BLOCK_ALIGNMENT (2ULL << 20)

struct base_block {
    uint64_t start;
    uint64_t used_end;
    uint64_t end;
};

/* All zeroes is an empty set. */
struct base_blocks {
    ARRAY(struct base_block) list; /* by rising address; they do not overlap */
    unsigned failed_probes;
};

/* Whether a base block's header is at `address`. */
bool base_block_is_at(struct process_image *image, uint64_t address);
/* Whether `address` is that of arena 0's `base_t`, which a global variable points to. */
bool base_is_first(struct process_image *image, uint64_t address);
/* Whether that base is known to have only its first block, which is too small for a leaf of the
 * radix tree. Nothing has then been allocated. */
bool base_is_unused(struct process_image *image, uint64_t base);
/* The address of the pointer to an arena's extent hooks, if this is its oldest block. */
uint64_t base_block_hooks_field(const struct base_block *block);

/* NULL if none holds the address. */
const struct base_block *base_blocks_find(const struct base_blocks *blocks, uint64_t address);
/* The same, but it looks for a block that is not yet known, and adds all those of its arena. */
const struct base_block *base_blocks_discover(struct base_blocks *blocks,
                                              struct process_image *image, uint64_t address);
