/* Runs of epochs, spans of time, and the epochs that a selection comes to. */
#pragma once

#include "base/base.h"

#include <sys/param.h>

/* Epoch numbers, both included. Empty when `first` is above `last`. */
struct epoch_range {
    uint32_t first;
    uint32_t last;
};

#define ALL_EPOCHS ((struct epoch_range){0, UINT32_MAX})

static inline struct epoch_range range_common(struct epoch_range one, struct epoch_range other)
{
    return (struct epoch_range){MAX(one.first, other.first), MIN(one.last, other.last)};
}

/* The share of the epochs of `range`, which is not empty, that lie in `other`. */
static inline double range_share(struct epoch_range range, struct epoch_range other)
{
    struct epoch_range both = range_common(range, other);

    if (both.first > both.last)
        return 0;
    if (both.first == range.first && both.last == range.last)
        return 1;
    return ((double)(both.last - both.first) + 1) / ((double)(range.last - range.first) + 1);
}

/* A selection in terms of epochs. */
struct epoch_filter {
    struct epoch_range epochs;
    struct epoch_range births; /* of the blocks that count as live */
    int32_t pid;               /* 0 for all */
};

#define WHOLE_RUN ((struct epoch_filter){ALL_EPOCHS, ALL_EPOCHS, 0})

/* In nanoseconds since the recording's start. */
struct span {
    uint64_t start_ns;
    uint64_t end_ns;
};

/* 0 for one that ends before it starts. */
static inline double span_seconds(struct span span)
{
    return span.end_ns > span.start_ns ? (double)(span.end_ns - span.start_ns) / NS_PER_S : 0;
}
