/* What the heap probes measure of a process's pace, so that its windows can be scaled up. */
#pragma once

#include <linux/types.h>

#define PACE_THREADS 16

struct pace_work {
    __u64 hits;
    __u64 bytes; /* requested */
};

/* Sums over all windows so far. A gap is the time from the end of one hit to the start of the same
 * thread's next. */
struct pace_counts {
    struct pace_work work;
    __u64 gaps;         /* in which the thread kept its CPU */
    __u64 stepped_gaps; /* those of them that began with a single step */
    __s64 own_ns;       /* their length less that of a trap */
    __u64 waited_ns;    /* for a CPU, in the other gaps */
    __u64 slept_ns;     /* the rest of the gaps in which it slept */
    /* A burst is the hits from one of a thread's sleeps to the next, all within one window. */
    __u64 bursts;
    __u64 burst_hits;
    /* Of the threads that have hit a probe, between the windows too. */
    __u64 sleeps;
    __u64 cpu_ns;
};

struct pace_state {
    struct pace_counts counts;
    struct pace_work at_watch; /* when the latest window stopped recording */
    __u64 trap_ns;             /* the median gap within a call, which is little more than a trap */
    __u64 thread_pointers[PACE_THREADS]; /* of some threads that have hit a probe, or 0 */
    __u64 padding[2];
};
