/* What a trace tells a scan about blocks, and what it learns from the scan. */
#pragma once

#include "model/pooled_heap.h"
#include "model/scan.h"

/* What a scan found at a traced block's address, if that is not the key of a kind of block. */
enum {
    FOUND_UNKNOWN,
    FOUND_FREED,
    FOUND_IN_USE, /* stands for the kinds of a census, which are only sizes, beside whole scans */
    FIRST_KIND_KEY
};

/* A block whose allocation the probes saw. */
struct traced_block {
    uint64_t address;
    uint64_t size;  /* actual; a block of another size at that address is another one. 0 for any */
    uint32_t stack; /* or 0 if it is no witness, and only `found` is wanted */
    float weight;   /* how many blocks it stands for */
    enum witness_kind kind : 8; /* WITNESS_BLOCK or WITNESS_ADDRESS */
    /* It counts only in a kind that is well sampled, and yet has no other witness. */
    bool is_guess;
    bool is_named;    /* it is from a named allocator, and so may be a part of a larger block */
    bool is_survivor; /* the scan does not read this */
    /* Unless it is 0, a scan that finds it in another kind takes it for freed. */
    uint32_t kind_if_changed;
    uint32_t found; /* the scan sets this */
};

/* The blocks in use that have one label, and one holder or none. */
struct found_kind {
    uint32_t key; /* the same in each scan */
    bool is_lost;
    enum object_layout layout; /* known in a whole scan */
    struct block_total total;
    uint64_t smallest; /* actual sizes */
    uint64_t largest;
    uint64_t witnesses[WITNESS_ADDRESS + 1]; /* without guesses */
};

struct traced_blocks {
    ARRAY(struct traced_block) list; /* in any order; of two at one address, the first counts */
    /* The keys of the kinds that have gained so many blocks that windows have seen some. It may be
     * NULL, and is borrowed. */
    const struct table *well_sampled;
    ARRAY(struct found_kind) kinds; /* the scan fills this in, and the next */
    struct pooled_heap pooled;
};

/* Whether some of the kind's blocks can be pymalloc's. glibc's sizes are never those of its
 * classes.
 */
static inline bool kind_may_be_pooled(const struct found_kind *kind,
                                      const struct pooled_heap *pooled)
{
    return kind->smallest <= LARGEST_POOLED && kind->smallest >= POOLED_STEP &&
           kind->smallest % POOLED_STEP == 0 && pooled->blocks[pooled_class_of(kind->smallest)];
}
