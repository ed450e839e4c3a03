/* The memory of the descendants that were not traced, and its history by slice. */
#pragma once

#include "analysis/aggregator/history.h"
#include "model/epoch.h"

struct child_level {
    uint64_t ns;     /* since the recording's start, pauses included */
    uint64_t memory; /* anonymous RSS and swap; 0 if the child was not known yet */
};

struct child_history {
    int32_t pid;
    int32_t ancestor;
    char *name; /* safe to print */
    uint64_t memory;
    struct child_level slices[MOST_SLICES]; /* at the end of each */
};

/* `children` has a struct child_history for each pid that still runs. Only the descendants of `pid`
 * are kept, unless that is 0. */
void children_add(struct table *children, const struct epoch *epoch, int32_t pid);
/* Enters each child's memory in the last slice, after a selected epoch. */
void children_note_levels(struct table *children, size_t slice, uint64_t ns);
void children_clear_histories(struct table *children);
void children_free(struct table *children);
