/* Remembers from scan to scan since when each of the larger blocks has been there. */
#pragma once

#include "scan/blocks.h"

/* Smaller blocks have few pages to themselves, and those were mostly touched for earlier blocks. */
#define LEAST_TOUCHED_BLOCK (16U << 10)

/* The block was allocated between these two times of `clock_now_ns`. */
struct block_age {
    uint64_t absent_ns; /* 0 if the first scan found it */
    uint64_t present_ns;
    uint64_t size;
};

/* Leave it zero at first. */
struct block_ages {
    struct table by_start;
    uint64_t latest_ns; /* when the latest scan began */
};

/* Takes in the blocks that a scan has found between those times. */
void block_ages_update(struct block_ages *ages, const struct block_list *blocks, uint64_t began_ns,
                       uint64_t ended_ns);
/* NULL unless it is one of the latest scan's, with LEAST_TOUCHED_BLOCK bytes or more. */
const struct block_age *block_ages_find(const struct block_ages *ages, uint64_t start);
void block_ages_free(struct block_ages *ages);
