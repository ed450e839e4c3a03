/* The selected time as a few slices of about equal length, and what happened in each. Slices merge
 * as the run goes on, so a stack's history has one size however long the run is. */
#pragma once

#include "analysis/profile/profile.h"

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
struct reading {
    uint64_t ns;     /* 0 if there was none */
    double resident; /* anonymous RSS and swap */
    double data;
};

struct heap_slice {
    struct reading memory; /* the last that was known in it */
    double older_frees;
    double windows;
    double samples;       /* allocations that they saw */
    double traced_change; /* bytes */
};

static inline struct seen_amount seen_amount_of(struct quantity quantity)
{
    return (struct seen_amount){(double)(quantity.samples ? quantity.samples : quantity.blocks),
                                (double)quantity.actual};
}

static inline void seen_amount_add(struct seen_amount *sum, struct seen_amount term, double factor)
{
    sum->seen += factor * term.seen;
    sum->bytes += factor * term.bytes;
}

/* Extends the slices by a selected epoch. A stopped one joins the last, and takes no time. */
void history_advance(struct aggregator *aggregator, const struct epoch *epoch, bool stopped);
/* Notes how many survivors each of a heap's stacks has after a selected epoch. */
struct process_heap;
void history_note_survivors(struct aggregator *aggregator, const struct process_heap *heap);
/* Drops the slices that ended by `ns`, but for the last. */
void history_forget(struct aggregator *aggregator, uint64_t ns);
void history_add(struct stack_history *sum, const struct stack_history *term);
/* Adds (1) or takes out (-1) live blocks. Births before the selection are left out. */
void history_move(struct stack_history *history, const struct sliced_time *sliced,
                  struct epoch_range born, struct seen_amount amount, int sign);
