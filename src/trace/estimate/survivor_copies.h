/* Gives a scan copies of the survivors, and takes back what it has found of them. */
#pragma once

#include "trace/estimate/identity.h"
#include "trace/estimate/survivors.h"

/* Copies of survivors, which another thread can check. */
struct survivor_copy {
    struct block_place place;
    uint64_t time;
    struct fingerprint print;
    struct stack_standing standing;
    uint32_t stack;
    float weight;
    enum window_aim aim;
    /* That thread sets these. */
    enum block_change change;
    uint32_t found; /* as in a `traced_block` */
};

struct survivor_copies {
    ARRAY(struct survivor_copy) list;
    uint64_t secret; /* of the fingerprints */
};

/* A scan can find the blocks from before either of these. */
struct scan_start {
    uint64_t time_ns;
    uint32_t last_epoch;
};

/* The share of all allocations that windows have seen, if their sizes were aimed at. */
double survivors_seen_share(const struct survivors *survivors);
void survivors_copy(struct survivors *survivors, struct scan_start start,
                    struct survivor_copies *out);
/* Counts what a scan has found of the copies as a check. `kinds` has the keys of that scan's. */
void survivors_take_findings(struct survivors *survivors, const struct survivor_copies *copies,
                             const struct table *kinds, uint64_t now);
