/* A fast bin can hold millions of chunks in no order. Reading the arena once for all that could be
 * in it then costs far less than a read for each. */
#pragma once

#include "allocator/glibc/arenas.h"

struct indexed_link {
    uint64_t chunk; /* with its size, in units of the alignment, in the low bits */
    uint64_t link;
};

struct link_index {
    bool has_plain_links;             /* the caller sets it */
    ARRAY(struct indexed_link) links; /* by rising address */
};

/* After this many single reads, building an index has become the cheaper way. */
uint64_t link_index_break_even(const struct glibc_malloc *state, uint64_t arena);
/* Replaces the index with one for all the fast bins of the arena. Its memory is limited, so it may
 * lack some chunks. */
void link_index_build(struct link_index *index, const struct glibc_malloc *state, uint64_t arena);
/* NULL if there is none. */
const struct indexed_link *link_index_find(const struct link_index *index, uint64_t chunk,
                                           uint64_t size);
