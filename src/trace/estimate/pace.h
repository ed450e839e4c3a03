/* Finds the weight of a window. A window slows what it measures, so it is scaled up by something
 * that keeps pace with the work. This is arithmetic alone, and touches no process. */
#pragma once

#include "shared/pace.h"
#include "trace/estimate/weights.h"

struct window_facts {
    uint64_t span_ns;   /* the time that it stands for: since the end of the previous one */
    uint64_t length_ns; /* during which it recorded allocations */
    uint64_t stall_ns;  /* the modelled cost of its probes in that time, over all threads */
    double threads;     /* the capacity */
    bool is_full;       /* it was ended by its cost, and not by the clock */

    struct pace_counts counts; /* what it has added to them */
    struct pace_work recorded; /* the part of its work that came while it recorded */
    double trap_ns;            /* what a trap takes, */
    double step_ns;            /* and what a single step adds to that */

    bool knows_cpu;
    double cpu_before_ns; /* of the process, since the previous window */
    double cpu_within_ns;
};

/* Sums over windows of a counter's ticks t and the work w beside them. Older windows fade. */
struct ratio_fit {
    double t, w, tt, tw, ww;
};

/* How one counter has gone with the work. The caller sets the first three for each window. */
struct pace_counter {
    uint64_t ticks;            /* since the previous window, and in this one */
    uint64_t own_ticks;        /* in a part of this window, */
    struct pace_work own_work; /* which had this much work */

    unsigned windows;
    double pending_ticks; /* that no window stands for yet */
    uint64_t step;        /* divides all its `own_ticks` */
    struct ratio_fit with_hits;
    struct ratio_fit with_bytes;
    double all_ticks;      /* these two fade too */
    struct range all_hits; /* what CPU time allows for the same windows */
};

/* What a process's windows have in common. All zeroes is a new one. */
struct pace {
    struct pace_counter bursts; /* its ticks are sleeps */
    double pending_cpu_ns;
    double most_hits;         /* that a window has recorded; it fades */
    struct ratio_fit moments; /* of the hits that the clock gives, with the spans */
    /* Fading sums of the bytes that counters give, and of those that weights by hits give. */
    double counted_bytes;
    double weighed_bytes;
    bool is_precise; /* no other counter could improve much on the latest weight */
};

/* Learns from a window, and gives its weight by the measure that leaves the least doubt. */
struct sample_weight pace_weigh(struct pace *pace, const struct window_facts *window,
                                struct pace_counter *const *counters, size_t count);
