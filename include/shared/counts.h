/* What the maps hold for each process, block and epoch. */
#pragma once

#include "guard.h"
#include "triggers.h"

#define MAX_PROCESSES 4096

/* Which breakpoints the children that were forked since the last sweep have inherited. */
enum sweep_need {
    SWEEP_NOT_NEEDED,
    SWEEP_SOON, /* only those of rare calls */
    SWEEP_NOW,
};

struct descendant {
    __u32 slot; /* of the traced ancestor */
    __u32 process;
    __u64 born_ns;
    __u64 need; /* enum sweep_need */
};

#define CHECKED_SITES 6
#define PROBED_RANGES 5
#define PROBED_CODE_UNKNOWN 0xffffffffU

/* Mapped into user space. A slot follows a pid through its execs. */
struct process_state {
    __u32 id;         /* a new one at each exec */
    __u32 heap;       /* enum heap_state */
    __u32 generation; /* changes when probes come or go: older pending calls never end */
    __u32 layout;     /* changes when an address changes its meaning */
    __u64 mappings;   /* list number << 32 | length */
    /* BPF counts a change when executable memory differs from `code_pages` in a way that matters.
     * Until user space has caught up with the count, it finishes every walk itself. */
    __u64 code_pages;
    __u32 changes;
    __u32 changes_seen;
    __u32 heap_after_exec;         /* enum heap_state */
    __u32 reports_untracked_frees; /* send the frees of blocks that are not in the table */
    __u32 watches_growth;
    __u32 taken;           /* BPF and user space both take slots, by an atomic exchange */
    __u32 attached_thread; /* the thread through which user space reaches the process */
    __u32 has_lost_code;

    /* On a cache line of their own, as every call writes some of them. */
    __s64 live;     /* actual bytes */
    __u64 spent_ns; /* what the probes have cost the process */
    __u64 alarm_ns; /* when that reaches this, user space is woken */
    __u64 watch_ns; /* and when it reaches this, HEAP_STATE_WINDOW turns into HEAP_STATE_WATCH */
    __u64 watch_began;
    __u64 events_begun;
    __u64 events_ended;
    __u64 mallctl_ns; /* the part of `spent_ns` that its traps took */

    __u32 paused;      /* no new blocks or samples are recorded */
    __u32 reset_epoch; /* blocks born up to this one are forgotten */
    __u32 has_triggers;
    __u32 passed_threshold;
    __u64 resumed_ns;
    __u64 reset_ns;
    __u32 samples_in_bursts;
    __u32 threads_at_exit; /* beside the main one, that still ran */
    /* When `spent_ns` reaches this, user space has `grace_ns` to set a new one. Otherwise the guard
     * takes the probes out. */
    __u64 limit_ns;
    __u64 grace_ns;
    __u32 exit_status;  /* as from wait, once its last thread has exited */
    __u32 code_changes; /* how often it has copied or made writable probed code */

    /* A sweep takes the breakpoints out of its descendants. */
    __u64 descendants_ns; /* the part of `spent_ns` that they are taken to have lost */
    __u64 sweep_alarm_ns; /* when that reaches this, user space is woken */
    __u64 swept_ns;
    __u64 heap_probed_ns; /* since when its heap probes are in, or 0 */
    __u32 needs_sweep;    /* enum sweep_need */
    /* All code that can have our breakpoints lies in these, if this is still its `id`. It is 0
     * until the first probe. */
    __u32 probed_code_of;
    struct file_piece probed_code[PROBED_RANGES];

    /* Addresses of heap probes. They must still be breakpoints when it exits. */
    __u64 checked_sites[CHECKED_SITES];
    __u32 lost_sites;        /* a bit for each that was not */
    __u32 is_being_debugged; /* the guard has been told, and clears this at each attach */
};
_Static_assert(sizeof(struct process_state) == 448, "whole cache lines");

/* Whether it still traps on the heap probes that it has inherited. */
static inline __attribute__((always_inline)) int
descendant_has_heap_probes(const struct descendant *descendant,
                           const struct process_state *ancestor)
{
    return descendant->need == SWEEP_NOW && ancestor->id == descendant->process &&
           ancestor->swept_ns < descendant->born_ns && ancestor->heap_probed_ns &&
           ancestor->heap_probed_ns <= descendant->born_ns;
}

enum heap_state {
    HEAP_STATE_OFF,
    HEAP_STATE_COUNT,
    HEAP_STATE_SAMPLE, /* sends the allocations that a lottery picks, and their frees */
    HEAP_STATE_WINDOW, /* sends every allocation and free */
    HEAP_STATE_WATCH,  /* sends every free */
};

/* What a hit costs before any program runs. */
enum trap {
    TRAP_EMULATED,
    TRAP_STEPPED,
    TRAP_COUNT,
};

/* In bursts, the clock runs this many times as fast, for that share of the time. */
#define BURST_FACTOR 8

/* One page fault in this many is looked at. */
#define FAULT_PERIOD 8

/* Stack ids are hashes. Those below this are process ids: that process's lost stack. */
#define FIRST_STACK_ID (1ULL << 32)

/* The stacks that user space has been sent, as a set-associative cache. */
#define SENT_SETS (1U << 17)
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
    __u64 actual;
    __u32 born; /* epoch */
    __u32 thread;
    __u64
        call; /* the scope's call that made it, or 0. Only with scopes does the table hold this. */
};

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

enum counter_kind {
    COUNTER_HEAP,
    COUNTER_CPU, /* this and the next two use only `allocated` */
    COUNTER_OFF_CPU,
    COUNTER_FAULT,
    COUNTER_UNTRACKED, /* `freed` holds blocks that left the block table without a free */
    COUNTER_FREED_BY,  /* `freed` holds frees by this stack, and `temporary` those within a call */
    COUNTER_FREED_LATER, /* `freed` holds blocks that had outlived their call */
};

struct counter_key {
    __u64 stack;
    __u64 origin; /* with COUNTER_FREED_BY, the stack that allocated */
    __u32 epoch;
    __u32 cohort;
    __u64 kind; /* enum counter_kind */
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
/* Of all split scopes together. Further values share the scope whose id is their trigger's. */
#define MAX_SCOPE_VALUES 1024
/* Over all threads: calls of scopes and events, and the distinct stacks of each call. */
#define MAX_OPEN_CALLS (1U << 16)
#define MAX_CALL_PARTS (1U << 18)

/* The id of a trigger's scope. Those of split values follow. */
#define SCOPE_OF_TRIGGER(index) ((index) + 1)
#define NO_TRIGGER MAX_TRIGGERS
