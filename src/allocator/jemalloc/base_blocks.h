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

struct base_blocks {
    ARRAY(struct base_block) list; /* by rising address; they do not overlap */
    unsigned failed_probes;
    uint64_t base_offset; /* of a `base_t` in its block */
};

/* Whether a base block's header is at `address`. */
bool base_block_is_at(struct process_image *image, uint64_t address);
/* Whether `address` is that of arena 0's `base_t`, which a global variable points to. */
bool base_is_first(struct process_image *image, uint64_t address);
/* Its place in its block shows the size of jemalloc's pages. Gives 0 for a build that is not known.
 */
unsigned base_page_shift(uint64_t base);
/* Whether that base is known to have only its first block, and no leaf of the radix tree in that.
 * Nothing has then been allocated. */
bool base_is_unused(struct process_image *image, uint64_t base);
/* The address of the pointer to an arena's extent hooks, if this is its oldest block. */
uint64_t base_block_hooks_field(const struct base_blocks *blocks, const struct base_block *block);

/* Gives the blocks of arena 0, whose `base_t` this is. The caller frees the list. */
struct base_blocks base_blocks_of(struct process_image *image, uint64_t base);
/* NULL if none holds the address. */
const struct base_block *base_blocks_find(const struct base_blocks *blocks, uint64_t address);
/* The same, but it looks for a block that is not yet known, and adds all those of its arena. */
const struct base_block *base_blocks_discover(struct base_blocks *blocks,
                                              struct process_image *image, uint64_t address);
