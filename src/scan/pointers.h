/* Finds the pointers to blocks in a piece of memory. */
#pragma once

#include "scan/blocks.h"

/* A piece is whole pages, of at most this many bytes. POINTER_SLACK more must be readable after it,
 * of which the first 7 are what follows it in the process. */
#define PIECE_BYTES (128U << 10)
#define POINTER_SLACK 32

struct pointer {
    uint32_t offset; /* in the piece */
    uint32_t block;
};

struct pointers {
    /* Set this to also get the aligned words that are near blocks but in none, with NO_BLOCK. */
    bool keeps_strays;
    size_t count;
    struct pointer items[PIECE_BYTES]; /* by rising offset */

    /* Scratch. */
    uint64_t addresses[PIECE_BYTES / sizeof(uint64_t)];
    uint32_t offsets[PIECE_BYTES / sizeof(uint64_t)];
    uint32_t blocks[PIECE_BYTES / sizeof(uint64_t)];
};

/* An aligned word counts if it points anywhere into a block, whatever its upper 16 bits are. Eight
 * bytes at any other offset count only if they are exactly a block's address, but for a tag that
 * the CPU ignores. */
void pointers_find(const struct block_list *list, const uint64_t *words, size_t size,
                   struct pointers *out);
