/* The snapshots and other marks that an aggregator has seen. */
#pragma once

#include "model/epoch.h"

struct noted_mark {
    struct mark mark; /* its label is safe to print; its stack and process may be in no catalog */
    uint32_t epoch;
    /* At the end of that epoch, in all the aggregator's processes. */
    struct quantity live;
    bool unmeasured; /* see `totals_is_unmeasured` */
    bool estimate;   /* the heap was sampled or traced in windows */
    uint64_t events; /* since the recording's start */
};

struct noted_marks {
    ARRAY(struct noted_mark); /* oldest first */
    size_t most;              /* that are kept from earlier intervals; 0 for all */
    uint64_t dropped;         /* for that limit, or by `aggregator_forget` */
};

/* Some of them. They hold until the next epoch. */
struct mark_list {
    const struct noted_mark *items; /* for `array_each` */
    size_t count;
};

/* Each has a list of its own in reports. */
enum mark_class {
    MARKS_SNAPSHOTS,
    MARKS_OTHERS,
    MARKS_REQUESTS,
    MARK_CLASS_COUNT
};

static inline enum mark_class mark_class_of(const struct mark *mark)
{
    if (mark->snapshot)
        return MARKS_SNAPSHOTS;
    return mark->kind == MARK_REQUEST ? MARKS_REQUESTS : MARKS_OTHERS;
}

/* Those of this epoch and later ones. */
struct mark_list marks_from(const struct noted_marks *marks, uint64_t epoch);
/* Drops the oldest, and keeps so many. */
void marks_keep_last(struct noted_marks *marks, size_t count);
