#include "analysis/aggregator/stack_stats.h"

#include <stdlib.h>
#include <string.h>

static void heap_stats_free(struct heap_stats *stats)
{
    if (!stats)
        return;
    array_free(&stats->cohorts.list);
    free(stats->history);
    free(stats);
}

void stack_stats_free(struct stack_stats *stats)
{
    heap_stats_free(stats->heap);
    heap_stats_free(stats->mappings);
    free(stats->details);
}

void process_heap_free(struct process_heap *heap)
{
    array_free(&heap->survivors);
    array_free(&heap->stacks.list);
    scan_history_clear(&heap->scans);
}

void stack_stats_restart(struct stack_stats *stats)
{
    memset(stats->selected, 0, sizeof(stats->selected));
    free(stats->details);
    stats->details = NULL;
    if (!stats->heap)
        return;
    stats->heap->allocated = stats->heap->temporary = (struct quantity){0};
    free(stats->heap->history);
    stats->heap->history = NULL;
}

void process_heap_restart(struct process_heap *heap)
{
    heap->reducer.peak_epoch = 0;
    heap->traced = heap->watched_growth = false;
    heap->window_samples = 0;
    heap->missed_ns = 0;
    heap->windowed_until_ns = heap->last_window_ns = heap->sample_bytes = 0;
    memset(heap->slices, 0, sizeof(heap->slices));
    scan_history_clear(&heap->scans);
}

bool filter_cuts_births(const struct epoch_filter *filter)
{
    return filter->births.first > 1 || filter->births.last < filter->epochs.last;
}

/* Nearly every count lies on one side of the edge, and is spared the copies of a portion. */
static inline void select_share(struct heap_stats *stats, const struct count *count, double share,
                                int sign)
{
    if (share >= 1)
        quantity_add(&stats->selected, count->amount, sign);
    else if (share > 0)
        quantity_add(&stats->selected, quantity_portion(count->amount, share), sign);
}

/* Only a group of frees that lies across an edge of the births needs cohorts to split it, and a
 * group spans at most an eighth of its age. Twice that leaves room for its neighbours. */
static bool is_near(struct epoch_range born, uint64_t edge, uint32_t end)
{
    uint64_t reach = end / 4 + 1;

    return born.first <= edge + reach && edge <= born.last + reach;
}

static inline bool needs_cohorts(struct epoch_range born, const struct epoch_filter *filter)
{
    uint32_t end = filter->epochs.last;

    return (filter->births.first > 1 && is_near(born, filter->births.first, end)) ||
           (filter->births.last < end && is_near(born, filter->births.last, end));
}

void heap_stats_select_births(struct heap_stats *stats, const struct count *count, uint32_t now,
                              const struct epoch_filter *filter)
{
    struct epoch_range births = filter->births;
    struct cohort cohort = count_cohort(count);
    double share = range_share(cohort.born, births);

    if (needs_cohorts(cohort.born, filter))
        cohorts_add(&stats->cohorts, cohort, now, births);
    select_share(stats, count, share, 1);
    stats->estimate |= share > 0 && share < 1;
}

void heap_stats_select_frees(struct heap_stats *stats, const struct count *count,
                             const struct epoch_filter *filter)
{
    struct epoch_range births = filter->births;
    struct cohort cohort = count_cohort(count);
    double share = range_share(cohort.born, births);
    double likely = needs_cohorts(cohort.born, filter)
                        ? cohorts_remove(&stats->cohorts, cohort, births)
                        : share;
    struct quantity *selected = &stats->selected;
    struct quantity left = stats->live.now;

    quantity_add(&left, count->amount, -1);
    if (count->amount.samples ? !left.samples : !left.blocks && !left.actual) {
        heap_stats_select_nothing(stats);
        return;
    }
    if (share > 0 && share < 1) {
        /* With all the live blocks on one side of the edge, there is nothing to guess. */
        bool one_side = !selected->blocks || selected->blocks == stats->live.now.blocks;

        stats->estimate |= !one_side;
        share = stats->estimate ? likely : selected->blocks != 0;
    }
    select_share(stats, count, share, -1);
    if (stats->estimate)
        *selected = quantity_at_most(*selected, left);
}

void heap_stats_select_nothing(struct heap_stats *stats)
{
    stats->selected = (struct quantity){0};
    stats->estimate = false;
    stats->cohorts.list.count = 0;
}
