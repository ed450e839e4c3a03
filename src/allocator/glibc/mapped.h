/* Finds the chunks that have mappings of their own. malloc keeps no list of them, and the kernel
 * merges their mappings with others, so each page's start is a candidate. */
#pragma once

#include "allocator/glibc/arenas.h"

struct mapped_chunk {
    uint64_t start; /* of its mapping */
    uint64_t end;
    uint64_t block;
    uint64_t size;    /* usable */
    bool is_doubtful; /* it may be somebody else's memory */
};

struct mapped_chunks {
    ARRAY(struct mapped_chunk) list; /* by rising address */
    /* Pages that start as a segment of the main arena does, if that is scattered. */
    ARRAY(uint64_t) segments;
    uint64_t missing_bytes; /* by malloc's own count */
};

void mapped_chunks_find(const struct glibc_malloc *state, struct mapped_chunks *out);
void mapped_chunks_free(struct mapped_chunks *chunks);
