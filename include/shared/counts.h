/* What the maps hold for each block and epoch. */
#pragma once

#include "metrics.h"
#include "process.h"
#include "triggers.h"

/* What a hit costs before any program runs. */
enum trap {
    TRAP_EMULATED,
    TRAP_STEPPED,
    TRAP_COUNT,
};

/* The search for runs of first touches looks at one page fault for so many bytes. */
static inline __u64 touch_step_bytes(__u64 page_size)
{
    return page_size > 32U << 10 ? page_size : 32U << 10;
}

/* Stack ids are hashes. Those below this are process ids: that process's lost stack. */
#define FIRST_STACK_ID (1ULL << 32)

/* The stacks that user space has been sent, as a set-associative cache. */
#define SENT_WAYS 4

struct sent_set {
    __u64 stacks[SENT_WAYS];
};

struct block_key {
    __u64 address;
    __u64 process;
};

struct block {
    __u64 stack;
    __u64 requested;
    union {
        __u64 actual;
        __u64 value; /* of an activity's event, which is counted as if it were a block */
    };
    __u32 born; /* epoch */
    __u32 thread;
    __u64 call; /* the scope's call that made it, or 0; in the table only with scopes */
};

/* How many maps a table of blocks can get beside its first. */
#define ADDED_BLOCK_MAPS 5

#define SHORT_BLOCK_BYTES __builtin_offsetof(struct block, call)

/* A cohort is an aligned run of birth epochs, written as twice its first epoch plus its length.
 * The lowest set bit is thus the length. */
static inline __u32 cohort_of(__u32 born, __u32 epoch)
{
    __u32 eighth = born < epoch ? (epoch - born) >> 3 : 0;

    eighth |= eighth >> 1;
    eighth |= eighth >> 2;
    eighth |= eighth >> 4;
    eighth |= eighth >> 8;
    eighth |= eighth >> 16;

    __u32 length = (eighth >> 1) + 1;
    return 2 * (born & ~(length - 1)) + length;
}

static inline __u32 cohort_length(__u32 cohort)
{
    return cohort & -cohort;
}

static inline __u32 cohort_first(__u32 cohort)
{
    return (cohort - cohort_length(cohort)) / 2;
}

/* A counter can hold the counts of several metrics, and its key names the first:
 *   METRIC_ALLOC       with METRIC_FREE in `freed`, METRIC_TEMPORARY and METRIC_AT_PEAK
 *   METRIC_FREED_BY    in `freed`, with METRIC_CHURN in `temporary`
 *   METRIC_UNTRACKED   in `freed`, as is METRIC_FREED_LATER
 *   an activity        in `allocated` */
struct counter_key {
    __u64 stack;
    __u64 origin; /* with METRIC_FREED_BY, the stack that allocated */
    __u32 epoch;
    __u32 cohort;
    __u64 metric; /* enum metric */
};

struct bytes {
    __s64 blocks;
    __s64 requested;
    __s64 actual;
};

/* The first change after each new peak saves `allocated - freed` in `at_peak`. A peak's height
 * serves as its number, since it only rises within an epoch. */
struct counter {
    struct bytes allocated;
    struct bytes freed;
    struct bytes temporary;
    struct bytes at_peak;
    __u64 peak_seen;
};

/* One process in one epoch, keyed by (epoch << 32 | process id). */
struct epoch_totals {
    __u64 peak;
    __u64 largest_request;
    __u64 older_frees;
    __u64 failed_allocations;
    __u64 events;
};

/* Each scratch area has histograms of its own, so that no two CPUs write to one. */
struct sizes_key {
    __u32 epoch;
    __u32 process;
    __u64 scratch;
};

static inline __u32 size_class_of(__u64 size)
{
    __u64 rest = size ? size - 1 : 0;
    __u32 bits = 0;

    for (__u32 shift = 32; shift; shift /= 2) {
        /* Without a branch, which would multiply the verifier's paths. */
        __u32 step = shift & (__u32)((__s64)(0 - (rest >> shift)) >> 63);

        bits += step;
        rest >>= step;
    }
    bits += (__u32)rest;
    return bits < SIZE_CLASSES ? bits : SIZE_CLASSES - 1;
}

/* How many epochs the probes may close before user space has drained them. */
#define MAX_UNDRAINED_EPOCHS 2048
/* Half of it holds a mark for each of those. */
#define MARK_RING_BYTES (1U << 20)
/* The distinct stacks of each open call, over all threads. */
#define MAX_CALL_PARTS (1U << 18)

/* The id of a trigger's scope. Those of split values follow. */
#define SCOPE_OF_TRIGGER(index) ((index) + 1)
#define NO_TRIGGER MAX_TRIGGERS
