#include "analysis/profile/coverage.h"

bool aggregator_has_metric(const struct aggregator *aggregator, enum metric metric)
{
    if (metrics[metric].is_scan)
        return aggregator->scans.count;
    return metrics[metric].is_heap ? aggregator_has_heap(aggregator)
                                   : sampling_has(&aggregator->sampling, metric);
}

bool aggregator_is_incomplete(const struct aggregator *aggregator, enum metric metric)
{
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (aggregator->losses[loss] && loss_hides(loss, metric))
            return true;
    return false;
}

bool aggregator_may_lack_scopes(const struct aggregator *aggregator)
{
    const uint64_t *losses = aggregator->losses;

    return aggregator_is_incomplete(aggregator, METRIC_ALLOC) || losses[LOSS_LATE_TRIGGER] ||
           losses[LOSS_MARKS] || losses[LOSS_ARGUMENTS];
}

bool aggregator_has_view(const struct aggregator *aggregator, enum view view, bool scoped,
                         struct error *why)
{
    unsigned modes = heap_modes_with(aggregator->all.over[PERIOD_SELECTED].modes, MODE_TRACES_HEAP);

    if (view_is_of_scan(view))
        return scans_have_view(&aggregator->sampling, scans_depths(&aggregator->scans), view,
                               scoped, why);
    return sampling_has_view(&aggregator->sampling,
                             aggregator_has_heap(aggregator) ? modes : HEAP_MODE_BIT(HEAP_OFF),
                             view, scoped, why);
}

const struct process_totals *aggregator_totals_of(const struct aggregator *aggregator,
                                                  const struct stack *stack)
{
    return table_find(&aggregator->by_pid,
                      (uint32_t)catalog_process(aggregator->catalog, stack->process)->pid);
}

/* A forked child starts at the fork: what it inherited is its parent's. */
bool process_is_traced_for_life(const struct aggregator *aggregator,
                                const struct process_totals *totals)
{
    const struct process_definition *process =
        catalog_process(aggregator->catalog, totals->process);

    return process && (process->from_start || process->parent) && totals->ended;
}

bool process_is_counted_for_life(const struct aggregator *aggregator,
                                 const struct process_totals *totals)
{
    return process_is_traced_for_life(aggregator, totals) &&
           heap_modes_with(totals->over[PERIOD_RUN].modes, MODE_COUNTS_CALLS) &&
           !figures_are_estimates(&totals->over[PERIOD_RUN]);
}
