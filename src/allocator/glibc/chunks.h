/* Reads the chunks of one heap, and tells sound headers from others. */
#pragma once

#include "allocator/glibc/arenas.h"
#include "allocator/glibc/layout.h"

#define WINDOW_BYTES (256U << 10)

/* Holds the part of the heap that was read last. */
struct chunk_reader {
    struct process_image *image;
    struct arena_heap heap;
    unsigned gaps; /* enum read_gap, of all reads */
    uint64_t start;
    uint64_t length;
    uint64_t span;
    uint64_t search_debt; /* bounds the work of `chunks_find` */
    READ_ALIGNED uint64_t window[WINDOW_BYTES / 8];
};

enum chunk_kind {
    CHUNK_INVALID,
    CHUNK_ORDINARY,
    CHUNK_TOP,
    CHUNK_FENCE, /* the stubs that end a heap or a segment which the arena has moved on from */
};

/* Reads from `address` on: more if the reads follow each other, and little after a large chunk. */
void chunk_reader_load(struct chunk_reader *reader, uint64_t address);
/* Makes the next read a fresh one. */
void chunk_reader_forget(struct chunk_reader *reader);

/* Gives zeroes for what cannot be read. */
static inline struct chunk chunk_at(struct chunk_reader *reader, uint64_t address)
{
    if (address - reader->start >= reader->length)
        chunk_reader_load(reader, address);

    const uint64_t *words = reader->window + (address - reader->start) / 8;
    return (struct chunk){words[0], words[1], words[2], words[3]};
}

enum chunk_kind chunk_kind_at_end(const struct arena_heap *heap, uint64_t address, uint64_t header);

static inline enum chunk_kind chunk_kind_of(const struct arena_heap *heap, uint64_t address,
                                            uint64_t header)
{
    uint64_t size = chunk_size(header);

    if (header & (CHUNK_ALIGNMENT / 2 | GLIBC_OWN_MAPPING | (heap->info ? 0 : NOT_MAIN_ARENA)) ||
        address >= heap->end || size > heap->end - address)
        return CHUNK_INVALID;
    if (size >= MIN_CHUNK && heap->end - address - size >= MIN_CHUNK && address != heap->top)
        return CHUNK_ORDINARY;
    return chunk_kind_at_end(heap, address, header);
}

/* Whether the chunk after an ordinary one says of it what its own header does. */
static inline bool chunks_agree(const struct arena_heap *heap, uint64_t header,
                                const struct chunk *next)
{
    if (next->header & PREVIOUS_IN_USE)
        return !heap->info || header & NOT_MAIN_ARENA;
    return next->previous_size == chunk_size(header) && header & PREVIOUS_IN_USE;
}

/* The first place in a range where several sound chunks follow each other, or 0. A segment must
 * also start as one does. */
uint64_t chunks_find(struct chunk_reader *reader, uint64_t from, uint64_t to, bool is_segment);
/* Follows the chunks without listing them. Returns whether they lead to the top or to a fence, and
 * moves `address` to where they end. */
bool chunks_reach_end(struct chunk_reader *reader, uint64_t *address);
/* Whether the first chunk of the main arena's segment could look like that. */
bool chunk_may_start_segment(const struct chunk *chunk);
