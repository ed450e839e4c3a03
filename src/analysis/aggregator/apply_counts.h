/* Enters an epoch's counts in the stats of their stacks. */
#pragma once

#include "analysis/aggregator/stack_stats.h"

/* One process's part of an epoch, while it is being entered. */
struct applying {
    struct aggregator *aggregator;
    uint32_t process;
    struct process_heap *heap;
    bool selected;
    bool cuts_births;
    bool windowed;
    bool rebased;
    bool keeps_history;
    struct quantity mapped_growth;
    struct period_figures figures;
};

/* Returns -EINVAL if a count is of a stack that the process does not have. */
int apply_counts(struct applying *applying, const struct process_epoch *part);
void apply_empty_heap(struct applying *applying);
void apply_empty_mappings(struct applying *applying);
void apply_list_holder(const struct applying *applying);
