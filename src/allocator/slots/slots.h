/* A row of equal slots, each of which is a block in use unless a free list has it. A span of
 * tcmalloc and a page of mimalloc are such rows. */
#pragma once

#include "allocator/heap_walk.h"
#include "allocator/slots/block_set.h"

#define MAX_SLOTS UINT16_MAX
#define MAX_SLOTS_COPY (512 << 10)
/* A read of one link costs about as much as copying this many more bytes. */
#define BYTES_PER_LINK_READ 8192

/* The parts of a heap that a walk could not make out. */
struct walk_faults {
    uint64_t unread_bytes;
    uint64_t changing_lists; /* of free blocks, which changed each time that they were followed */
    uint64_t broken_lists;   /* which are corrupt or swapped out */
};

/* One serves a whole walk, a row at a time. It is large. */
struct slots {
    struct heap_walk *walk;
    struct block_set cached;
    struct walk_faults faults;
    uint64_t listed_bytes; /* in the reported rows' own free lists */
    uint64_t cached_bytes;

    uint64_t start;
    uint64_t size;
    uint32_t count;
    uint32_t free_count;
    uint64_t free[MAX_SLOTS / 64 + 1]; /* a bit for each slot */

    uint64_t copy_start;
    uint64_t copy_end;
    READ_ALIGNED char copy[MAX_SLOTS_COPY];
};

struct slots *slots_open(struct heap_walk *walk);
/* Words the faults as the walk's gap and doubt. */
void slots_close(struct slots *slots);

/* Reads a range in which links will be looked up. Links elsewhere are read one by one, as are those
 * of a range that is empty, too large or not all there. */
void slots_copy(struct slots *slots, uint64_t start, uint64_t end);
/* Starts a row with every slot in use. `size` is not 0, and the row does not wrap around. */
void slots_begin(struct slots *slots, uint64_t start, uint64_t size, uint16_t count);
/* Frees the slots of a list. Returns false if that leaves the row or reaches a slot that is free.
 * The slots that it has freed by then may be in use. */
bool slots_follow(struct slots *slots, uint64_t head);
/* Gives the walk the slots that are neither free nor in `cached`. */
void slots_report(struct slots *slots);
void slots_report_unread(struct slots *slots, uint64_t start, uint64_t end);
