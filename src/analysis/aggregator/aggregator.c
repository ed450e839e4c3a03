#include "analysis/aggregator/aggregator.h"
#include "analysis/aggregator/churn.h"

#include <math.h>
#include <stdlib.h>

void aggregator_init(struct aggregator *aggregator, const struct catalog *catalog,
                     struct epoch_filter filter)
{
    *aggregator = (struct aggregator){
        .catalog = catalog,
        .filter = filter,
        .interval_ended = true,
        .keeps_history = true,
        .keeps_intervals = true,
        .by_pid = TABLE_OF(struct process_totals),
        .heaps = TABLE_OF(struct process_heap),
        .scopes = TABLE_OF(struct scope_stats),
        .scans = TABLE_OF(struct pid_scans),
        .children = TABLE_OF(struct child_history),
        .pairs = TABLE_OF(struct churn_pair),
    };
}

void aggregator_free(struct aggregator *aggregator)
{
    array_each (stats, &aggregator->stacks)
        stack_stats_free(stats);
    table_each (slot, &aggregator->heaps)
        process_heap_free(table_value(&aggregator->heaps, slot));
    table_each (slot, &aggregator->by_pid)
        totals_free(table_value(&aggregator->by_pid, slot));
    totals_free(&aggregator->all);
    marks_keep_last(&aggregator->marks, 0);
    scopes_free(&aggregator->scopes);
    scans_free(&aggregator->scans);
    children_free(&aggregator->children);
    table_free(&aggregator->pairs);
    array_free(&aggregator->marks);
    array_free(&aggregator->stacks);
    array_free(&aggregator->index_cache.list);
    array_free(&aggregator->changed_stacks.list);
    array_free(&aggregator->active_pids.list);
    array_free(&aggregator->holders.list);
    table_free(&aggregator->by_pid);
    table_free(&aggregator->heaps);
}

void aggregator_touch_stack(struct aggregator *aggregator, uint32_t id)
{
    const struct stack *stack = id ? catalog_stack(aggregator->catalog, id) : NULL;

    if (stack)
        aggregator->stacks.items[stack - aggregator->catalog->stacks.items].epoch =
            aggregator->epoch;
}

bool aggregator_has_heap(const struct aggregator *aggregator)
{
    return aggregator->all.over[PERIOD_RUN].modes != HEAP_MODE_BIT(HEAP_OFF);
}

double aggregator_overhead(const struct aggregator *aggregator, const struct process_totals *totals,
                           enum period period)
{
    const struct period_figures *figures = &totals->over[period];
    double work = aggregator->sampling.whole_machine
                      ? span_seconds(aggregator->spans[period]) * NS_PER_S
                      : (double)figures->work_ns;

    return work > 0 ? (double)figures->cost_ns / work : NAN;
}

/* The last reading of all memory outlasts the processes that it was of. */
static bool has_left_memory(const struct aggregator *aggregator, const struct process_heap *heap)
{
    return heap->ended_in && (heap->ended_in <= aggregator->memory_epoch || !heap->was_resident);
}

static void leave_out_ended(const struct aggregator *aggregator, struct rss_parts *parts)
{
    array_each (id, &aggregator->holders.list) {
        const struct process_heap *heap = table_find(&aggregator->heaps, *id);
        int64_t held = wrapping_add(heap->live.actual, heap->surviving.actual, 1);

        if (!has_left_memory(aggregator, heap))
            continue;
        parts->heap = bounded_minus(parts->heap, (uint64_t)MAX(held, 0));
        parts->mappings = bounded_minus(parts->mappings, (uint64_t)MAX(heap->mapped.actual, 0));
        parts->without_ended |= held > 0 || heap->mapped.actual > 0;
    }
}

struct rss_parts aggregator_rss_parts(const struct aggregator *aggregator,
                                      const struct process_totals *totals)
{
    int64_t heap = totals_live(totals).actual;
    struct rss_parts parts = {
        .heap = (uint64_t)MAX(heap, 0),
        .mappings = (uint64_t)MAX(totals->mapped.actual, 0),
        .files = bounded_minus(totals->memory.rss, totals->memory.anonymous),
    };

    if (totals == &aggregator->all && totals->memory.rss)
        leave_out_ended(aggregator, &parts);
    parts.rest = bounded_minus(bounded_minus(totals->memory.anonymous, parts.heap), parts.mappings);
    return parts;
}

struct order {
    enum period period;
    enum ranking ranking;
};

static int64_t score(const struct process_totals *totals, const struct order *order)
{
    const struct period_figures *figures = &totals->over[order->period];

    if (order->ranking == RANK_BY_CPU)
        return figures_activity(figures, METRIC_CPU).value;
    return totals->ended ? 0 : figures->memory_growth;
}

static int highest_first(const void *left, const void *right, void *order)
{
    const struct process_totals *one = *(const struct process_totals *const *)left;
    const struct process_totals *other = *(const struct process_totals *const *)right;

    if (score(one, order) != score(other, order))
        return score(one, order) < score(other, order) ? 1 : -1;
    return (one->pid > other->pid) - (one->pid < other->pid);
}

static void enter(const struct process_totals *totals, const struct order *order,
                  struct ranked *out)
{
    if (totals && score(totals, order) > 0)
        *array_add(&out->list) = totals;
}

void aggregator_rank(const struct aggregator *aggregator, enum period period, enum ranking ranking,
                     struct ranked *out)
{
    struct order order = {period, ranking};

    *out = (struct ranked){0};
    if (period == PERIOD_INTERVAL) {
        array_each (pid, &aggregator->active_pids.list)
            enter(table_find(&aggregator->by_pid, *pid), &order, out);
    } else {
        table_each (slot, &aggregator->by_pid)
            enter(table_value(&aggregator->by_pid, slot), &order, out);
    }
    if (out->list.count)
        qsort_r((void *)out->list.items, out->list.count, sizeof(const struct process_totals *),
                highest_first, &order);
}

struct mark_list aggregator_marks(const struct aggregator *aggregator, enum period period)
{
    uint32_t first = period == PERIOD_INTERVAL   ? aggregator->interval_first_epoch
                     : period == PERIOD_SELECTED ? aggregator->filter.epochs.first
                                                 : 0;

    return marks_from(&aggregator->marks, first);
}

const struct noted_mark *aggregator_snapshot(const struct aggregator *aggregator, uint32_t number)
{
    for (size_t i = aggregator->marks.count; number && i-- > 0;)
        if (aggregator->marks.items[i].mark.snapshot == number)
            return &aggregator->marks.items[i];
    return NULL;
}

void aggregator_scopes(const struct aggregator *aggregator, enum period period, int32_t pid,
                       const char *scope, struct scope_totals *out)
{
    scopes_list(&aggregator->scopes, (struct scope_query){aggregator->catalog, pid, scope},
                period == PERIOD_INTERVAL ? aggregator->interval : 0, out);
}
