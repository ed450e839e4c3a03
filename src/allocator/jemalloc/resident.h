/* Reads the resident part of a large range that is mostly untouched, a piece at a time. */
#pragma once

#include "process/image.h"

#define PIECE_WORDS 16384
#define PIECE_LOOKAHEAD 512

struct resident_reader {
    struct process_image *image;
    uint64_t next;
    uint64_t end;

    uint64_t address; /* of the piece */
    uint64_t *words;
    size_t count;
    unsigned gaps; /* the bits of enum read_gap, for all pieces so far */

    uint8_t uses[PIECE_LOOKAHEAD];
    uint64_t uses_start;
    uint64_t uses_end;
};

/* `start` and `end` are multiples of 8. */
static inline struct resident_reader resident_reader_of(struct process_image *image, uint64_t start,
                                                        uint64_t end)
{
    return (struct resident_reader){.image = image, .next = start, .end = end};
}

/* Returns false at the end, and has then freed its buffer. So a loop must not end earlier. */
bool resident_next(struct resident_reader *reader);
