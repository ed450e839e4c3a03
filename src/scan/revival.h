/* One more look at the blocks that no path has reached, the candidates, in a heap that moves.
 *
 * A pass can miss a pointer that moves from memory that it has yet to read into memory that it has
 * read. But a lost block never changes, is never freed, and gains no pointer. A block that does any
 * of these was alive, and so was all that it pointed to in the first pass. */
#pragma once

#include "scan/reading.h"
#include "scan/sweep.h"

/* A pointer to a candidate from memory that the walk took to be free. It may be left over, or lie
 * in a block that is younger than the walk. */
struct stale_pointer {
    uint64_t address;
    uint32_t block;
    uint32_t list_number; /* of the latest list in which it revived the rest of its gap */
};

struct revival {
    struct heap_reading *reading;
    struct sweep sweep;
    unsigned passes;
    /* For the caller to set: what the latest walk read, and whether it revived nothing. */
    uint64_t walk_bytes;
    bool has_quiet_walk;

    /* The blocks that are not held, and the free gaps that have stale pointers. */
    struct block_list list;
    uint32_t list_number;
    ARRAY(uint32_t) blocks; /* for each of those, its block in the graph; NO_BLOCK for a gap */
    ARRAY(uint32_t) hashes; /* of its contents, in the latest pass */
    ARRAY(struct stale_pointer) stale; /* of the first pass, by address */

    /* The pieces of memory in which missed pointers or young large blocks have turned up, with
     * the number of revivals in each. */
    struct table busy;
    bool *is_held_by_its_end; /* by label: pointers to the last word of such blocks are usual */
    bool is_whole_pass;
    size_t revived; /* counts the blocks found alive, without those that they lead to */
};

void revival_init(struct revival *revival, struct heap_reading *reading);
/* Reads all of the memory, by the reading's present layout. */
void revival_pass(struct revival *revival);
/* Reads the busy pieces again and again, until they revive nothing or `most_bytes` are read. */
void revival_watch_busy(struct revival *revival, uint64_t most_bytes);
/* Walks the heap again. Comes after a pass. */
void revival_walk(struct revival *revival);
void revival_free(struct revival *revival);
