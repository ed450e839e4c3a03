/* Sums the two views of churn. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/sums/sums.h"

/* Enters VIEW_CHURN or VIEW_CHURN_ALLOC. Gives what the entries of the first point to, for the
 * caller to free, or NULL. */
struct stack *churn_sum(const struct aggregator *aggregator, struct profile_sums *sums);
