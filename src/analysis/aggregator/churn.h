/* Blocks that came and went, by the stacks that allocated and freed them. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/sums/sums.h"

struct pair {
    struct quantity in_selection;
    struct quantity in_call;
    bool estimate; /* of the first: the selection cuts through births that were counted together */
};

/* Takes a METRIC_FREED_BY or a METRIC_CHURN of a selected epoch. */
void churn_add(struct aggregator *aggregator, const struct count *count);
/* Enters VIEW_CHURN or VIEW_CHURN_ALLOC. Gives what the entries of the first point to, for
 * the caller to free, or NULL. */
struct stack *churn_sum(const struct aggregator *aggregator, struct profile_sums *sums);
/* Follows `catalog_forget`. */
void churn_forget(struct aggregator *aggregator);
