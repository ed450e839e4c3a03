#pragma once

#include "analysis/profile/profile.h"

/* Whether the latest epoch is. */
static inline bool aggregator_is_selected(const struct aggregator *aggregator)
{
    return aggregator->epoch >= aggregator->filter.epochs.first &&
           aggregator->epoch <= aggregator->filter.epochs.last;
}

/* Adds to each period that the latest epoch belongs to. */
void totals_add(struct aggregator *aggregator, struct process_totals *totals,
                const struct period_figures *figures);
/* Likewise. It follows the epoch's `totals_add`. */
void totals_add_sizes(const struct aggregator *aggregator, struct process_totals *totals,
                      const struct size_histogram *sizes);
void totals_clear(struct process_totals *totals, enum period period);
void totals_free(struct process_totals *totals);
