/* The selected time as a few slices of about equal length, and what happened in each. Slices merge
 * as the run goes on, so a stack's history has one size however long the run is. */
#pragma once

#include "model/epoch_range.h"
#include "model/quantity.h"

#define MOST_SLICES 16

struct time_slice {
    struct epoch_range epochs;
    struct span span;
    uint64_t stopped_ns; /* before it */
};

/* The selected epochs so far. Its clock stands still while all processes are paused. */
struct sliced_time {
    struct time_slice slices[MOST_SLICES];
    size_t count;
    uint64_t stopped_ns;
};

/* `seen` counts the blocks that were really seen: all of them, or the samples. */
struct seen_amount {
    double seen;
    double bytes;
};

struct stack_slice {
    struct seen_amount born;   /* in this slice, and still live */
    struct seen_amount change; /* of the running sum during this slice */
    double surviving;          /* the most samples that were survivors at one time */
};

struct stack_history {
    struct stack_slice slices[MOST_SLICES];
    uint32_t epoch;   /* the latest in which it had survivors */
    double surviving; /* their samples */
};

/* A process's memory in bytes, less what it gained while it was paused. */
struct memory_reading {
    uint64_t ns;     /* 0 if there was none */
    double resident; /* anonymous RSS and swap */
    double data;
};

struct heap_slice {
    struct memory_reading memory; /* the last that was known in it */
    double older_frees;
    double windows;
    double traced_change; /* bytes */
};

static inline struct seen_amount seen_amount_of(struct quantity quantity)
{
    return (struct seen_amount){quantity_seen(quantity), (double)quantity.actual};
}

static inline void seen_amount_add(struct seen_amount *sum, struct seen_amount term, double factor)
{
    sum->seen += factor * term.seen;
    sum->bytes += factor * term.bytes;
}

void history_add(struct stack_history *sum, const struct stack_history *term);
/* Adds (1) or takes out (-1) live blocks. Births before the selection are left out. */
void history_move(struct stack_history *history, const struct sliced_time *sliced,
                  struct epoch_range born, struct seen_amount amount, int sign);
