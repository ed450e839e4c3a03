/* Enters an epoch's counts in the books of their stacks. */
#pragma once

#include "analysis/aggregator/stack_stats.h"

/* One process's part of an epoch, while it is being entered. */
struct posting {
    struct aggregator *aggregator;
    uint32_t process;
    struct heap *heap;
    bool selected;
    bool cuts_births;
    bool windowed;
    bool rebased;
    bool keeps_history;
    struct quantity mapped_growth;
    struct figures figures;
};

/* Returns -EINVAL if a count is of a stack that the process does not have. */
int posting_enter(struct posting *posting, const struct process_epoch *part);
void posting_empty_heap(struct posting *posting);
void posting_empty_mappings(struct posting *posting);
void posting_list_holder(const struct posting *posting);
