/* Applies an epoch's counts to the stats of their stacks. */
#pragma once

#include "analysis/aggregator/aggregator.h"

/* One process's part of an epoch, while it is being applied. */
struct applying {
    struct aggregator *aggregator;
    uint32_t process;
    struct process_heap *heap;
    bool selected;
    bool cuts_births;
    bool rebased;
    bool keeps_history;
    /* What the changes come to. */
    struct quantity mapped_growth;
    struct quantity dropped_survivors;
    struct period_figures figures;
};

/* Returns -EINVAL if a count is of a stack that the process does not have. */
int apply_counts(struct applying *applying, struct live_changes changes);
/* Makes sure that the process is among the aggregator's `holders`. */
void apply_list_holder(const struct applying *applying);
