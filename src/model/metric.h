/* What is known of each metric. The table is in shared/metrics.h. */
#pragma once

#include "base/base.h"
#include "shared/losses.h"
#include "shared/metrics.h"

struct metric_definition {
    const char *name;
    const char *noun; /* for one of what it counts */
    const char *plural;
    const char *what; /* a recording lacks without it */
    const char *flag; /* that records it */
    bool is_time;     /* its unit is the nanosecond, and otherwise the byte */
    bool is_heap;     /* it counts the allocator's blocks, as the probes saw them */
    bool is_scan;     /* it counts them as a scan found them, without requested sizes */
    /* An activity is neither of the heap nor of mappings. It is a number of events with one value,
     * and only ever adds up. */
    bool is_activity;
    unsigned slot;   /* of an activity, in arrays of ACTIVITY_SLOTS */
    int sign;        /* of its effect on the running sum of the heap or of the mappings, or 0 */
    bool has_births; /* its counts can be of blocks that were born in earlier epochs */
    bool on_demand;  /* a replay reads it only for a view of it */
};

extern const struct metric_definition metrics[METRIC_COUNT];

/* The metrics to read from a recording for a view of `shown`, with a bit for each. */
unsigned metrics_to_read(enum metric shown);
/* Whether a loss can keep some of a metric's events out of the figures. */
bool loss_hides(enum loss loss, enum metric metric);
