/* What an aggregator's epochs recorded, and what they may lack. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "model/view.h"

bool aggregator_has_metric(const struct aggregator *aggregator, enum metric metric);
/* `sampling_has_view` for the selected epochs. A replay must also have read the view's metric, and
 * kept the history for leaks. */
bool aggregator_has_view(const struct aggregator *aggregator, enum view view, bool scoped,
                         struct error *why);

/* Whether a loss may have kept some of a metric's events out of the figures. That they show none
 * then proves nothing, and no report may put it as if it did. */
bool aggregator_is_incomplete(const struct aggregator *aggregator, enum metric metric);
/* The same for the calls of scopes. */
bool aggregator_may_lack_scopes(const struct aggregator *aggregator);
/* What reports say beside such a "none". */
#define CALLS_UNSEEN "some calls went unseen"

/* Of the pid that had this stack, or NULL if it has been forgotten. */
const struct process_totals *aggregator_totals_of(const struct aggregator *aggregator,
                                                  const struct stack *stack);
/* Whether a pid was traced from its start to its exit. */
bool process_is_traced_for_life(const struct aggregator *aggregator,
                                const struct process_totals *totals);
/* Whether it was so exactly: each block that it still holds is known, and will never be freed. */
bool process_is_counted_for_life(const struct aggregator *aggregator,
                                 const struct process_totals *totals);
