#include "analysis/aggregator/apply_counts.h"
#include "analysis/aggregator/churn.h"
#include "analysis/aggregator/scopes.h"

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

/* Gives a stack's stats of blocks or of mappings, ready to be changed. */
static struct heap_stats *open_heap_stats(const struct applying *applying, size_t index,
                                          bool of_mappings)
{
    struct stack_stats *stats = open_stack(applying->aggregator, index);
    struct heap_stats **place = of_mappings ? &stats->mappings : &stats->heap;

    if (!stats->heap && !stats->mappings) {
        *array_add(&applying->heap->stacks.list) = (uint32_t)index;
        apply_list_holder(applying);
    }
    if (!*place)
        *place = memory_new(1, sizeof(**place));

    struct heap_stats *blocks = *place;
    if (blocks->peak_epoch != applying->heap->peak_epoch) {
        blocks->peak_epoch = applying->heap->peak_epoch;
        blocks->at_peak = blocks->live;
    }
    if (applying->aggregator->keeps_intervals &&
        blocks->interval != applying->aggregator->interval) {
        blocks->interval = applying->aggregator->interval;
        blocks->interval_growth = blocks->interval_allocated = (struct quantity){0};
    }
    return blocks;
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
                                                              struct heap_stats *blocks,
                                                              struct epoch_range born,
                                                              struct quantity amount, int sign)
{
    const struct aggregator *aggregator = applying->aggregator;

    quantity_add(&blocks->live, amount, sign);
    /* Rounded weights leave a residue. */
    if (amount.samples && !blocks->live.samples && !blocks->live.actual)
        blocks->live = (struct quantity){0};
    if (aggregator->keeps_intervals)
        add_growth(&blocks->interval_growth, amount, sign,
                   born.first >= aggregator->interval_first_epoch);
    quantity_add(&applying->figures.growth, amount, sign);
    if (!applying->keeps_history)
        return;
    if (!blocks->history)
        blocks->history = memory_new(1, sizeof(*blocks->history));
    seen_amount_add(&blocks->history->slices[aggregator->sliced.count - 1].change,
                    seen_amount_of(amount), sign);
    history_move(blocks->history, &aggregator->sliced, born, seen_amount_of(amount), sign);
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
    const struct amount *amount = &count->amount;

    if ((amount->blocks | amount->requested | amount->actual) >= 0 ||
        count->metric == METRIC_AT_PEAK)
        return false;
    return amount->actual < 0 ||
           (count->metric != METRIC_MAPPED && count->metric != METRIC_UNMAPPED);
}

static struct epoch_range births_of(const struct count *count)
{
    return (struct epoch_range){count->born_first, count->born_last};
}

static void add_births(struct applying *applying, struct heap_stats *blocks,
                       const struct count *count)
{
    const struct aggregator *aggregator = applying->aggregator;

    if (applying->cuts_births)
        heap_stats_select_births(blocks, count, aggregator->epoch, &aggregator->filter);
    change_live(applying, blocks, births_of(count), quantity_of(count), 1);
}

static void add_survivors(struct process_heap *heap, size_t stack, const struct count *count)
{
    struct quantity quantity = quantity_of_survivors(count);

    *array_add(&heap->survivors) =
        (struct survivor_group){stack, births_of(count), count->evidence, quantity};
    quantity_add(&heap->surviving, quantity, 1);
}

static void change_mapped(struct applying *applying, struct heap_stats *blocks,
                          struct quantity amount, int sign)
{
    quantity_add(&blocks->live, amount, sign);
    quantity_add(&blocks->interval_growth, amount, sign);
    quantity_add(&applying->mapped_growth, amount, sign);
}

static void apply_mapping(struct applying *applying, size_t index, const struct count *count)
{
    const struct aggregator *aggregator = applying->aggregator;
    struct heap_stats *blocks = open_heap_stats(applying, index, true);
    bool made = count->metric == METRIC_MAPPED;

    if (applying->cuts_births && made)
        heap_stats_select_births(blocks, count, aggregator->epoch, &aggregator->filter);
    else if (applying->cuts_births)
        heap_stats_select_frees(blocks, count, &aggregator->filter);
    change_mapped(applying, blocks, quantity_of(count), made ? 1 : -1);
    if (blocks->live.actual < 0)
        note_negative(applying->aggregator, index);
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

static void apply_blocks(struct applying *applying, size_t index, const struct count *count)
{
    const struct aggregator *aggregator = applying->aggregator;
    const struct stack *stack = &aggregator->catalog->stacks.items[index];
    struct heap_stats *blocks = open_heap_stats(applying, index, false);
    struct quantity amount = quantity_of(count);

    switch (count->metric) {
    case METRIC_ALLOC:
        if (!applying->windowed)
            add_births(applying, blocks, count);
        if (aggregator->keeps_intervals)
            quantity_add(&blocks->interval_allocated, amount, 1);
        quantity_add(&applying->figures.allocated, amount, 1);
        applying->figures.by_ending[stack->ending] += (uint64_t)amount.blocks;
        if (applying->selected)
            quantity_add(&blocks->allocated, amount, 1);
        break;
    case METRIC_FREE:
    case METRIC_UNTRACKED:
        if (count->metric == METRIC_FREE)
            quantity_add(&applying->figures.freed, amount, 1);
        if (applying->windowed)
            break;
        if (applying->cuts_births)
            heap_stats_select_frees(blocks, count, &aggregator->filter);
        change_live(applying, blocks, births_of(count), amount, -1);
        if (!applying->rebased && is_negative(&blocks->live, amount.samples))
            note_negative(applying->aggregator, index);
        break;
    case METRIC_TEMPORARY:
        quantity_add(&applying->figures.temporary, amount, 1);
        if (applying->selected)
            quantity_add(&blocks->temporary, amount, 1);
        break;
    case METRIC_AT_PEAK:
        if (applying->heap->peak_epoch == aggregator->epoch)
            quantity_add(&blocks->at_peak, amount, 1);
        break;
    case METRIC_BASE:
        add_births(applying, blocks, count);
        break;
    case METRIC_SURVIVOR:
        add_survivors(applying->heap, index, count);
        aggregator->stacks.items[index].has_survived = true;
        break;
    default:
        break;
    }
}

/* The counts of kinds that say where blocks were freed, or what a scope's call did. */
static void apply_detail(const struct applying *applying, size_t index, const struct count *count)
{
    struct aggregator *aggregator = applying->aggregator;
    struct stack_stats *stats = &aggregator->stacks.items[index];
    struct quantity amount = quantity_of(count);

    stats->epoch = aggregator->epoch;
    aggregator_touch_stack(aggregator, count->origin);
    if (!applying->selected)
        return;
    if (count->metric == METRIC_FREED_BY || count->metric == METRIC_CHURN)
        churn_add(aggregator, count);
    if (!stats->details)
        stats->details = memory_new(1, sizeof(*stats->details));
    if (count->metric == METRIC_FREED_BY)
        quantity_add(&stats->details->freed, amount, 1);
    else if (count->metric == METRIC_KEPT)
        quantity_add(&stats->details->kept, amount, 1);
    else if (count->metric == METRIC_FREED_LATER)
        quantity_add(
            &stats->details->freed_later,
            quantity_portion(amount, range_share(births_of(count), aggregator->filter.epochs)), 1);
    else if (count->metric == METRIC_CALL_PEAK)
        scopes_add_to_peak(aggregator, &aggregator->catalog->stacks.items[index], amount);
}

/* A day has tens of millions of counts, and most of their time would go to hashing. */
static inline const struct stack *find_stack(struct aggregator *aggregator, uint32_t id)
{
    const struct catalog *catalog = aggregator->catalog;
    uint32_t *cached =
        &aggregator->index_cache.list.items[id & (aggregator->index_cache.list.count - 1)];

    if (*cached < catalog->stacks.count && catalog->stacks.items[*cached].id == id)
        return &catalog->stacks.items[*cached];

    const struct stack *stack = catalog_stack(catalog, id);
    if (stack)
        *cached = (uint32_t)(stack - catalog->stacks.items);
    return stack;
}

static int apply_count(struct applying *applying, const struct count *count)
{
    const struct catalog *catalog = applying->aggregator->catalog;
    const struct stack *stack = find_stack(applying->aggregator, count->stack);

    if (!stack || stack->process != applying->process)
        return -EINVAL;

    size_t index = (size_t)(stack - catalog->stacks.items);
    uint32_t reset = applying->heap->reset_in;
    struct count since_reset;

    /* A cohort can reach back beyond a reset, but its blocks cannot. */
    if (reset && count->born_first <= reset && count->born_last > reset &&
        count->metric != METRIC_UNMAPPED) {
        since_reset = *count;
        since_reset.born_first = reset + 1;
        count = &since_reset;
    }
    if (count_is_negative(count))
        note_negative(applying->aggregator, index);
    if (count->metric >= METRIC_FREED_BY)
        apply_detail(applying, index, count);
    else if (count->metric == METRIC_MAPPED || count->metric == METRIC_UNMAPPED)
        apply_mapping(applying, index, count);
    else if (metrics[count->metric].is_activity)
        apply_activity(applying, index, count);
    else
        apply_blocks(applying, index, count);
    return 0;
}

static int apply_kinds(struct applying *applying, const struct process_epoch *part, unsigned kinds)
{
    array_each (count, &part->counts)
        if (kinds >> count->metric & 1 && apply_count(applying, count))
            return -EINVAL;
    return 0;
}

void apply_empty_heap(struct applying *applying)
{
    array_each (index, &applying->heap->stacks.list) {
        if (!applying->aggregator->stacks.items[*index].heap)
            continue;
        struct heap_stats *blocks = open_heap_stats(applying, *index, false);
        if (blocks->live.blocks || blocks->live.actual || blocks->live.samples)
            change_live(applying, blocks, (struct epoch_range){0, 0}, blocks->live, -1);
        for (size_t slice = 0; blocks->history && slice < MOST_SLICES; slice++)
            blocks->history->slices[slice].born = (struct seen_amount){0};
        heap_stats_select_nothing(blocks);
    }
}

void apply_empty_mappings(struct applying *applying)
{
    array_each (index, &applying->heap->stacks.list) {
        if (!applying->aggregator->stacks.items[*index].mappings)
            continue;
        struct heap_stats *blocks = open_heap_stats(applying, *index, true);
        change_mapped(applying, blocks, blocks->live, -1);
        heap_stats_select_nothing(blocks);
    }
}

int apply_counts(struct applying *applying, const struct process_epoch *part)
{
    const unsigned leaving = 1U << METRIC_FREE | 1U << METRIC_UNTRACKED | 1U << METRIC_UNMAPPED;

    /* Frees come second: they may be of blocks born in this epoch. */
    if (apply_kinds(applying, part, ~(leaving | 1U << METRIC_BASE)) ||
        apply_kinds(applying, part, leaving))
        return -EINVAL;
    if (!part->rebased)
        return 0;
    apply_empty_heap(applying);
    return apply_kinds(applying, part, 1U << METRIC_BASE);
}
