/* Chooses the witnesses that speak for a growing place, and weighs them. */
#pragma once

#include "analysis/leaks/scanned/growth.h"

struct weighed_witness {
    uint32_t origin;
    double count;
    double weight;
};

struct witness_pool {
    enum witness_kind kind;
    bool is_borrowed; /* from other places */
    ARRAY(struct weighed_witness) list;
    double count; /* the sums of the list */
    double weight;
};

/* What one stack has been seen to make of the growth. */
struct stack_habit {
    uint64_t root;
    uint64_t parent;
    uint64_t peers;
    bool varies; /* it has witnesses among other peers too */
    struct range sizes;
    double unwitnessed; /* the growth without witnesses that it could have made, in bytes */
    enum witness_kind kind;
    struct weighed_witness witness;
};

struct witness_finder {
    const struct scanned_growth *growth;
    struct table standings; /* of the witnesses' stacks */
    struct table habits;    /* a hash of stack and root to struct stack_habit */
};

void witness_finder_init(struct witness_finder *finder, const struct scanned_growth *growth);
void witness_finder_free(struct witness_finder *finder);
/* The caller frees the lists of all three. A pool that weighs nothing names no stack. */
struct witness_pool witnesses_in(const struct witness_finder *finder,
                                 const struct growing_place *place, enum witness_kind kind);
struct witness_pool witnesses_that_touch(const struct witness_finder *finder,
                                         const struct growing_place *place);
struct witness_pool witnesses_of_kind(const struct witness_finder *finder,
                                      const struct growing_place *place);
