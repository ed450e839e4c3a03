/* What an aggregator keeps of the calls of scopes. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/sums/sums.h"

struct peak_share {
    uint32_t stack; /* its id */
    struct quantity amount;
};

/* Of one scope in one process. Process 0 stands for those that were forgotten. */
struct scope_stats {
    int32_t pid;
    struct scope_total selected;
    struct scope_total of_interval;
    uint32_t interval;   /* the one that `of_interval` belongs to */
    uint32_t peak_epoch; /* in which the highest of the selected calls ended */
    ARRAY(struct peak_share) at_peak;
};

/* Comes before the part's counts. Returns -EINVAL for a scope that is not in the catalog. */
int scopes_add(struct aggregator *aggregator, const struct process_epoch *part, int32_t pid);
/* Takes a METRIC_CALL_PEAK. */
void scopes_add_to_peak(struct aggregator *aggregator, const struct stack *stack,
                        struct quantity amount);
/* Enters the stacks of the highest call that the request selects. */
void scopes_sum_peak(const struct aggregator *aggregator, struct profile_sums *sums);

void scopes_restart(struct aggregator *aggregator);
/* Follows `catalog_forget`. */
void scopes_forget(struct aggregator *aggregator);
void scopes_free(struct aggregator *aggregator);
