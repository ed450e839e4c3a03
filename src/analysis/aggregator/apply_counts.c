#include "analysis/aggregator/apply_counts.h"
#include "analysis/aggregator/churn.h"

#include <errno.h>
#include <string.h>

static inline struct stack_stats *open_stack(struct aggregator *aggregator, size_t index)
{
    struct stack_stats *stats = &aggregator->stacks.items[index];

    stats->epoch = aggregator->epoch;
    if (aggregator->keeps_intervals && stats->interval != aggregator->interval) {
        stats->interval = aggregator->interval;
        memset(stats->of_interval, 0, sizeof(stats->of_interval));
        *array_add(&aggregator->changed_stacks.list) = (uint32_t)index;
    }
    return stats;
}

void apply_list_holder(const struct applying *applying)
{
    if (!applying->heap->is_holder)
        *array_add(&applying->aggregator->holders.list) = applying->process;
    applying->heap->is_holder = true;
}

/* Gives the stats of a stack's blocks or of its mappings, ready to be changed. */
static struct heap_stats *open_heap_stats(const struct applying *applying, size_t index,
                                          bool of_mappings)
{
    struct stack_stats *stack = open_stack(applying->aggregator, index);
    struct heap_stats **place = of_mappings ? &stack->mappings : &stack->heap;

    if (!stack->heap && !stack->mappings) {
        *array_add(&applying->heap->stacks.list) = (uint32_t)index;
        apply_list_holder(applying);
    }
    if (!*place)
        *place = memory_new(1, sizeof(**place));

    struct heap_stats *stats = *place;
    live_sum_prepare(&stats->live, &applying->heap->reducer);
    if (applying->aggregator->keeps_intervals &&
        stats->interval != applying->aggregator->interval) {
        stats->interval = applying->aggregator->interval;
        stats->interval_growth = stats->interval_allocated = (struct quantity){0};
    }
    return stats;
}

/* Whatever its sign, a change of sampled blocks adds to the error of the growth, unless it undoes
 * a birth of the same period. */
static void add_growth(struct quantity *growth, struct quantity amount, int sign, bool undoes)
{
    if (sign < 0 && !undoes) {
        amount.samples = wrapping_add(0, amount.samples, -1);
        amount.variance = -amount.variance;
    }
    quantity_add(growth, amount, sign);
}

/* Inlined, the copies of `amount` vanish. */
__attribute__((always_inline)) static inline void change_live(struct applying *applying,
                                                              struct heap_stats *stats,
                                                              struct epoch_range born,
                                                              struct quantity amount, int sign)
{
    const struct aggregator *aggregator = applying->aggregator;

    live_add(&stats->live.now, amount, sign);
    if (aggregator->keeps_intervals)
        add_growth(&stats->interval_growth, amount, sign,
                   born.first >= aggregator->interval_first_epoch);
    quantity_add(&applying->figures.growth, amount, sign);
    if (!applying->keeps_history)
        return;
    if (!stats->history)
        stats->history = memory_new(1, sizeof(*stats->history));
    seen_amount_add(&stats->history->slices[aggregator->sliced.count - 1].change,
                    seen_amount_of(amount), sign);
    history_move(stats->history, &aggregator->sliced, born, seen_amount_of(amount), sign);
}

/* A profile has no place for a stack that weighs less than nothing, so this is what tells of it. */
static void note_negative(struct aggregator *aggregator, size_t index)
{
    struct stack_stats *stats = &aggregator->stacks.items[index];

    aggregator->losses[LOSS_NEGATIVE] += !stats->was_negative;
    stats->was_negative = true;
}

/* Weights are rounded, so only the bytes and the samples of an estimate cancel out exactly. */
static inline bool is_negative(const struct quantity *live, bool estimate)
{
    return live->actual < 0 ||
           (estimate ? live->samples < 0 : live->blocks < 0 || live->requested < 0);
}

/* The peak is a change, and unmapping the middle of a mapping adds a piece. */
static inline bool count_is_negative(const struct count *count)
{
    const struct quantity *amount = &count->amount;

    if ((amount->blocks | amount->requested | amount->actual) >= 0 ||
        count->metric == METRIC_AT_PEAK)
        return false;
    return amount->actual < 0 ||
           (count->metric != METRIC_MAPPED && count->metric != METRIC_UNMAPPED);
}

static void change_mapped(struct applying *applying, struct heap_stats *stats,
                          struct quantity amount, int sign)
{
    live_add(&stats->live.now, amount, sign);
    quantity_add(&stats->interval_growth, amount, sign);
    quantity_add(&applying->mapped_growth, amount, sign);
}

static inline void select_change(const struct applying *applying, struct heap_stats *stats,
                                 const struct live_change *change)
{
    const struct aggregator *aggregator = applying->aggregator;

    if (applying->cuts_births && change->sign > 0)
        heap_stats_select_births(stats, change->count, aggregator->epoch, &aggregator->filter);
    else if (applying->cuts_births)
        heap_stats_select_frees(stats, change->count, &aggregator->filter);
}

static void apply_mapping(struct applying *applying, size_t index, const struct live_change *change)
{
    struct heap_stats *stats = open_heap_stats(applying, index, true);

    select_change(applying, stats, change);
    change_mapped(applying, stats, change->count->amount, change->sign);
    if (stats->live.now.actual < 0)
        note_negative(applying->aggregator, index);
}

static void add_survivors(const struct applying *applying, size_t index, const struct count *count)
{
    struct quantity quantity = count_survivors(count);

    *array_add(&applying->heap->survivors) =
        (struct survivor_group){index, count_births(count), count->evidence, quantity};
    quantity_add(&applying->heap->surviving, quantity, 1);
    applying->aggregator->stacks.items[index].has_survived = true;
}

static void apply_activity(struct applying *applying, size_t index, const struct count *count)
{
    struct stack_stats *stats = open_stack(applying->aggregator, index);
    unsigned slot = metrics[count->metric].slot;
    struct events events = {count->amount.count, count->amount.value};
    struct period_figures *figures = &applying->figures;

    events_add(&stats->of_interval[slot], events);
    events_add(&figures->activity[slot], events);
    if (applying->selected)
        events_add(&stats->selected[slot], events);
    if (count->metric == METRIC_CPU &&
        applying->aggregator->catalog->stacks.items[index].ending == STACK_WHOLE)
        figures->whole_cpu_samples = wrapping_add(figures->whole_cpu_samples, events.count, 1);
}

static void apply_blocks(struct applying *applying, size_t index, const struct live_change *change)
{
    const struct aggregator *aggregator = applying->aggregator;
    const struct count *count = change->count;
    struct heap_stats *stats = open_heap_stats(applying, index, false);
    struct period_figures *figures = &applying->figures;
    struct quantity amount = count->amount;

    if (change->effect == LIVE_CHANGE_HEAP) {
        select_change(applying, stats, change);
        /* With a constant sign, the multiplications vanish. */
        if (change->sign > 0)
            change_live(applying, stats, count_births(count), amount, 1);
        else
            change_live(applying, stats, count_births(count), amount, -1);
        if (change->sign < 0 && !applying->rebased && is_negative(&stats->live.now, amount.samples))
            note_negative(applying->aggregator, index);
    } else if (change->effect == LIVE_TO_PEAK) {
        quantity_add(&stats->live.at_peak, amount, 1);
    } else if (change->effect == LIVE_SURVIVORS) {
        add_survivors(applying, index, count);
    }

    if (count->metric == METRIC_ALLOC) {
        if (aggregator->keeps_intervals)
            quantity_add(&stats->interval_allocated, amount, 1);
        quantity_add(&figures->allocated, amount, 1);
        figures->by_ending[aggregator->catalog->stacks.items[index].ending] +=
            (uint64_t)amount.blocks;
        if (applying->selected)
            quantity_add(&stats->allocated, amount, 1);
    } else if (count->metric == METRIC_FREE) {
        quantity_add(&figures->freed, amount, 1);
    } else if (count->metric == METRIC_TEMPORARY) {
        quantity_add(&figures->temporary, amount, 1);
        if (applying->selected)
            quantity_add(&stats->temporary, amount, 1);
    }
}

/* The counts that say where blocks were freed, or what a scope's call did. */
static void apply_detail(const struct applying *applying, size_t index, const struct count *count)
{
    struct aggregator *aggregator = applying->aggregator;
    struct stack_stats *stats = &aggregator->stacks.items[index];
    struct quantity amount = count->amount;

    stats->epoch = aggregator->epoch;
    aggregator_touch_stack(aggregator, count->origin);
    if (!applying->selected)
        return;
    if (count->metric == METRIC_FREED_BY || count->metric == METRIC_CHURN)
        churn_add(&aggregator->pairs, count, aggregator->filter.epochs);
    if (!stats->details)
        stats->details = memory_new(1, sizeof(*stats->details));
    if (count->metric == METRIC_FREED_BY)
        quantity_add(&stats->details->freed, amount, 1);
    else if (count->metric == METRIC_KEPT)
        quantity_add(&stats->details->kept, amount, 1);
    else if (count->metric == METRIC_FREED_LATER)
        quantity_add(
            &stats->details->freed_later,
            quantity_portion(amount, range_share(count_births(count), aggregator->filter.epochs)),
            1);
    else if (count->metric == METRIC_CALL_PEAK)
        scopes_add_to_peak(&aggregator->scopes, &aggregator->catalog->stacks.items[index], amount,
                           aggregator->epoch);
}

static int apply_count(struct applying *applying, const struct live_change *change)
{
    const struct count *count = change->count;
    const struct stack *stack = aggregator_find_stack(applying->aggregator, count->stack);

    if (!stack || stack->process != applying->process)
        return -EINVAL;

    size_t index = (size_t)(stack - applying->aggregator->catalog->stacks.items);
    if (count_is_negative(count))
        note_negative(applying->aggregator, index);
    if (change->effect == LIVE_CHANGE_MAPPINGS)
        apply_mapping(applying, index, change);
    else if (metrics[count->metric].is_activity)
        apply_activity(applying, index, count);
    else if (count->metric >= METRIC_FREED_BY)
        apply_detail(applying, index, count);
    else
        apply_blocks(applying, index, change);
    return 0;
}

static void drop_survivors(struct applying *applying)
{
    struct process_heap *heap = applying->heap;

    applying->dropped_survivors = heap->surviving;
    heap->surviving = (struct quantity){0};
    array_each (group, &heap->survivors) {
        struct stack_stats *stats = &applying->aggregator->stacks.items[group->stack];

        stats->has_survived = false;
        stats->epoch = applying->aggregator->epoch;
    }
    heap->survivors.count = 0;
}

static void empty_stacks(struct applying *applying, bool of_mappings)
{
    array_each (index, &applying->heap->stacks.list) {
        const struct stack_stats *stack = &applying->aggregator->stacks.items[*index];

        if (!(of_mappings ? stack->mappings : stack->heap))
            continue;

        struct heap_stats *stats = open_heap_stats(applying, *index, of_mappings);
        if (of_mappings)
            change_mapped(applying, stats, stats->live.now, -1);
        else if (holds_something(stats))
            change_live(applying, stats, (struct epoch_range){0, 0}, stats->live.now, -1);
        for (size_t slice = 0; stats->history && slice < MOST_SLICES; slice++)
            stats->history->slices[slice].born = (struct seen_amount){0};
        heap_stats_select_nothing(stats);
    }
}

int apply_counts(struct applying *applying, struct live_changes changes)
{
    for (struct live_change change; live_changes_next(&changes, &change);) {
        if (change.effect == LIVE_DROP_SURVIVORS)
            drop_survivors(applying);
        else if (!change.count)
            empty_stacks(applying, change.effect == LIVE_EMPTY_MAPPINGS);
        else if (apply_count(applying, &change))
            return -EINVAL;
    }
    return 0;
}
