/* Follows which of a stack's live blocks were born within the selection. */
#include "analysis/aggregator/stack_stats.h"

#include <stdlib.h>
#include <string.h>

static void heap_stats_free(struct heap_stats *blocks)
{
    if (!blocks)
        return;
    array_free(&blocks->cohorts.list);
    free(blocks->history);
    free(blocks);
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
}

void stack_stats_restart(struct stack_stats *stats)
{
    struct heap_stats *blocks = stats->heap;

    memset(stats->selected, 0, sizeof(stats->selected));
    free(stats->details);
    stats->details = NULL;
    if (!blocks)
        return;
    blocks->allocated = blocks->temporary = (struct quantity){0};
    free(blocks->history);
    blocks->history = NULL;
}

void process_heap_restart(struct process_heap *heap)
{
    heap->peak_epoch = 0;
    heap->traced = heap->watched_growth = false;
    heap->window_samples = 0;
    heap->missed_ns = 0;
    heap->windowed_until_ns = heap->last_window_ns = heap->sample_bytes = 0;
    memset(heap->slices, 0, sizeof(heap->slices));
}

void aggregator_touch_stack(struct aggregator *aggregator, uint32_t id)
{
    const struct stack *stack = id ? catalog_stack(aggregator->catalog, id) : NULL;

    if (stack)
        aggregator->stacks.items[stack - aggregator->catalog->stacks.items].epoch =
            aggregator->epoch;
}

bool filter_cuts_births(const struct epoch_filter *filter)
{
    return filter->births.first > 1 || filter->births.last < filter->epochs.last;
}

static inline struct cohort cohort_from(const struct count *count)
{
    return (struct cohort){{count->born_first, count->born_last},
                           seen_amount_of(quantity_of(count)).seen};
}

/* Nearly every count lies on one side of the edge, and is spared the copies of a portion. */
static inline void select_share(struct heap_stats *blocks, const struct count *count, double share,
                                int sign)
{
    if (share >= 1)
        quantity_add(&blocks->selected, quantity_of(count), sign);
    else if (share > 0)
        quantity_add(&blocks->selected, quantity_portion(quantity_of(count), share), sign);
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

void heap_stats_select_births(struct heap_stats *blocks, const struct count *count, uint32_t now,
                              const struct epoch_filter *filter)
{
    struct epoch_range births = filter->births;
    struct cohort cohort = cohort_from(count);
    double share = range_share(cohort.born, births);

    if (needs_cohorts(cohort.born, filter))
        cohorts_add(&blocks->cohorts, cohort, now, births);
    select_share(blocks, count, share, 1);
    blocks->estimate |= share > 0 && share < 1;
}

static int64_t within(int64_t value, int64_t most)
{
    if (value > most)
        value = most;
    return value < 0 ? 0 : value;
}

void heap_stats_select_frees(struct heap_stats *blocks, const struct count *count,
                             const struct epoch_filter *filter)
{
    struct epoch_range births = filter->births;
    struct cohort cohort = cohort_from(count);
    double share = range_share(cohort.born, births);
    double likely = needs_cohorts(cohort.born, filter)
                        ? cohorts_remove(&blocks->cohorts, cohort, births)
                        : share;
    struct quantity *selected = &blocks->selected;
    struct quantity left = blocks->live;

    quantity_add(&left, quantity_of(count), -1);
    if (count->estimate.samples ? !left.samples : !left.blocks && !left.actual) {
        heap_stats_select_nothing(blocks);
        return;
    }
    if (share > 0 && share < 1) {
        /* With all the live blocks on one side of the edge, there is nothing to guess. */
        bool one_side = !selected->blocks || selected->blocks == blocks->live.blocks;

        blocks->estimate |= !one_side;
        share = blocks->estimate ? likely : selected->blocks != 0;
    }
    select_share(blocks, count, share, -1);
    if (blocks->estimate) {
        selected->blocks = within(selected->blocks, left.blocks);
        selected->requested = within(selected->requested, left.requested);
        selected->actual = within(selected->actual, left.actual);
    }
}

void heap_stats_select_nothing(struct heap_stats *blocks)
{
    blocks->selected = (struct quantity){0};
    blocks->estimate = false;
    blocks->cohorts.list.count = 0;
}
