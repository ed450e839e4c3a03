/* An amount together with how well it is known. */
#pragma once

#include "base/base.h"

/* Blocks with their requested and actual bytes. An activity has instead a `count` of events and
 * their `value`, in its metric's unit, and nothing is `requested`.
 *
 * Every field but `ceiling` adds up. The last five are zero for an exact figure, so that exact and
 * estimated counts can share one sum. */
struct quantity {
    union {
        int64_t blocks;
        int64_t count;
    };
    int64_t requested;
    union {
        int64_t actual;
        int64_t value;
    };
    int64_t samples; /* blocks really seen */
    double below;    /* how far the truth may lie from `actual`, apart from the sampling error */
    double above;
    double variance; /* of `actual`, from sampling */
    double ceiling;  /* what the truth is known not to exceed, or 0 */
};

struct range {
    double low;
    double high;
};

/* Sums wrap around, since a recording can hold any numbers. `sign` is 1 or -1. */
static inline int64_t wrapping_add(int64_t sum, int64_t term, int sign)
{
    return (int64_t)((uint64_t)sum + (uint64_t)(int64_t)sign * (uint64_t)term);
}

static inline void quantity_add(struct quantity *sum, struct quantity term, int sign)
{
    sum->blocks = wrapping_add(sum->blocks, term.blocks, sign);
    sum->requested = wrapping_add(sum->requested, term.requested, sign);
    sum->actual = wrapping_add(sum->actual, term.actual, sign);
    if (!term.samples)
        return;
    sum->samples = wrapping_add(sum->samples, term.samples, sign);
    sum->below += sign * term.below;
    sum->above += sign * term.above;
    sum->variance += sign * term.variance;
}

/* The same figures, with nothing of how well they are known. */
static inline struct quantity quantity_exact(struct quantity quantity)
{
    return (struct quantity){
        .blocks = quantity.blocks, .requested = quantity.requested, .actual = quantity.actual};
}

/* The blocks that were really seen: all of them, or the samples. */
static inline double quantity_seen(struct quantity quantity)
{
    return (double)(quantity.samples ? quantity.samples : quantity.blocks);
}

/* A whole number of the blocks that were really seen, with their share of the rest. */
struct quantity quantity_portion(struct quantity quantity, double share);
/* Keeps the blocks and bytes of a guessed part between nothing and those of the whole. */
struct quantity quantity_at_most(struct quantity part, struct quantity whole);
/* What sampling every `sample_bytes` knows at worst of a heap of this size. */
struct quantity quantity_sampled(uint64_t actual, uint64_t sample_bytes);

/* A process's memory in bytes. All zero when it is gone. */
struct memory_use {
    uint64_t rss;
    uint64_t anonymous; /* the part of RSS that no file backs */
    uint64_t swapped;
    uint64_t data; /* private writable address space, touched or not */
};

/* Anonymous RSS and swap. */
static inline double memory_resident(const struct memory_use *memory)
{
    return (double)memory->anonymous + (double)memory->swapped;
}

/* Live blocks, given that they must fit in this memory. */
struct quantity quantity_within(struct quantity live, struct memory_use memory);

/* Holds the true actual bytes about 19 times in 20. */
struct range quantity_range(struct quantity quantity);
/* The same for `value`, another of the quantity's figures. */
struct range quantity_range_of(struct quantity quantity, int64_t value);
/* Likewise for the share that `part` has of `whole`, by `share`, from the errors that
 * they do not have in common. */
struct range quantity_share_range(struct quantity part, struct quantity whole, double share);
/* Whether the windows leave so much open that no single figure should be shown. */
bool quantity_is_vague(struct quantity quantity);

/* Rounds, and keeps within what an integer holds. */
int64_t whole_number(double value);
