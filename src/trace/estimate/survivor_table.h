/* The survivors of a program, and what became of each stack's. Only the files beside this use it.
 */
#pragma once

#include "trace/estimate/identity.h"
#include "trace/estimate/seen_block.h"
#include "trace/estimate/weights.h"

/* One in so many is many. */
#define MANY_ONE_IN 4

struct survivor {
    struct seen_block block;
    struct sample_weight weight;
    struct fingerprint print;
    uint64_t check_ns;
    uint64_t call;   /* its place among those of its window */
    uint32_t window; /* the number of that, or 0 */
    float thinned;   /* the factor in its weight that thinning has added */
    uint32_t kind;   /* what a scan last `found` of it, or 0 */
    uint8_t aim;     /* enum window_aim, of its window */
    uint8_t checks;
    uint8_t writes; /* checks that found it written to */
    bool was_read;
    bool was_found_again; /* by a second scan */
    bool has_moved;       /* to another kind */
    bool is_rewritten;
    bool large;
};

/* What became of a stack's blocks. */
struct stack_record {
    /* Of its window blocks. */
    uint32_t made;
    uint32_t ended;  /* in their window or, if that was aimed, at any time */
    uint32_t reused; /* of the latter, those that a later window caught */
    uint32_t read;
    uint32_t repeats[FINGERPRINT_WORDS]; /* of the word in the block before, or of its neighbour */
    uint16_t digests[FINGERPRINT_WORDS]; /* of the latest */

    /* Of its survivors, but for those of aimed windows. */
    uint32_t checked;
    uint32_t gone;        /* found freed by a check or a scan */
    uint32_t overwritten; /* in most words, by their owner or by the next one */
    uint32_t caught;      /* by a later window */
    uint32_t rechecked;   /* of those, checked once more after their death */
    uint32_t unchanged;   /* and unchanged all the same */
    uint32_t rewritten;   /* written to again and again */
    uint32_t found_again; /* by a second scan */
    uint32_t moved;       /* of those, found in another kind */
    uint64_t horizon_ns;  /* the greatest age at which one was caught */

    uint32_t present; /* scratch: how many there are, and their total weight */
    double present_weight;
};

#define RECENT_LARGE 16

struct survivors {
    struct block_reader reader;
    uint64_t random;
    uint64_t secret;
    bool expects_scans;
    struct table window_blocks; /* struct survivor by address, as the next */
    struct table blocks;
    struct table freed_samples; /* known to be dead, and kept to see whether a check can tell */
    struct table records;       /* by stack */
    struct block_place recent_large[RECENT_LARGE];
    size_t large_count;

    /* Of the open window. */
    enum window_aim aim;
    uint64_t calls;
    uint64_t allocations;
    uint64_t last_allocation; /* the latest of the calls that was an allocation */

    /* Of all windows that were not aimed. */
    uint32_t windows;
    double seen_calls;
    double unseen_calls; /* that those stand for besides */
    double all_allocations;
    double seen_allocations;
    double later_allocations; /* that there will have been since the last of them */
    double aimed_allocations; /* of any size, that passed through windows aimed at sizes */
};

static inline struct stack_record *record_of(struct survivors *survivors,
                                             const struct survivor *survivor)
{
    return table_put(&survivors->records, survivor->block.stack);
}

/* How many deaths went unseen beside those that windows caught. */
double unseen_deaths(const struct survivors *survivors, uint32_t caught);
/* Whether most of those that were caught looked the same afterwards. */
bool hides_frees(const struct stack_record *record);
/* Leaves `trusted` at all words. */
struct stack_standing survivor_standing(const struct survivors *survivors,
                                        const struct stack_record *record);
