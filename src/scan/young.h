/* Young blocks were allocated after the first walk, so the graph lacks them. A list that grows at
 * its head is reached only through them. They are walked and read after the first pass, to carry a
 * path on to the older blocks, and are not counted. */
#pragma once

#include "scan/holders.h"
#include "scan/walks.h"

/* A pointer into the heap at which the first walk had no block. */
struct stray_pointer {
    uint64_t value;
    uint32_t block; /* that has it, or NO_BLOCK */
    uint16_t root;  /* otherwise */
};

/* Leave it zero at first. */
struct young_blocks {
    ARRAY(struct stray_pointer) strays;
    struct block_list list;
    ARRAY(struct young_edge) edges; /* by the block that they leave */
    bool *is_followed;
};

/* Whether a stray pointer with this value is worth keeping. */
bool young_may_be_at(const struct young_blocks *young, const struct process_image *image,
                     const struct zones *zones, uint64_t address);
/* How much of a block that a later walk has found is new: all of it if none of the `old` began at
 * its address, and otherwise what it has grown by. */
uint64_t young_bytes_of(const struct block_list *old, uint64_t address, uint64_t size);
/* Walks the heap again, and reads the young blocks. */
void young_read(struct young_blocks *young, const struct graph *graph, struct process_image *image,
                struct walks *walks);
/* Holds what held blocks, and the roots up to that rank, reach through young blocks. */
void young_follow(struct young_blocks *young, struct holders *holders, enum root_rank rank);
void young_free(struct young_blocks *young);
