/* The figures of whole processes, and what follows from them. */
#include "analysis/aggregator/process_totals.h"
#include "analysis/aggregator/stack_stats.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static void figures_add(struct period_figures *sum, const struct period_figures *figures)
{
    quantity_add(&sum->allocated, figures->allocated, 1);
    quantity_add(&sum->freed, figures->freed, 1);
    quantity_add(&sum->freed_stopped, figures->freed_stopped, 1);
    quantity_add(&sum->temporary, figures->temporary, 1);
    quantity_add(&sum->growth, figures->growth, 1);
    for (size_t i = 0; i < STACK_ENDING_COUNT; i++)
        sum->by_ending[i] += figures->by_ending[i];
    sum->older_frees += figures->older_frees;
    sum->failed_allocations += figures->failed_allocations;
    sum->largest_request = MAX(sum->largest_request, figures->largest_request);
    sum->peak_actual = MAX(sum->peak_actual, figures->peak_actual);
    sum->cost_ns += figures->cost_ns;
    sum->work_ns += figures->work_ns;
    sum->stopped_ns += figures->stopped_ns;
    sum->windows += figures->windows;
    sum->events += figures->events;
    sum->sample_bytes = MAX(sum->sample_bytes, figures->sample_bytes);
    for (size_t i = 0; i < ACTIVITY_SLOTS; i++)
        events_add(&sum->activity[i], figures->activity[i]);
    sum->whole_cpu_samples = wrapping_add(sum->whole_cpu_samples, figures->whole_cpu_samples, 1);
    sum->mapped_growth = wrapping_add(sum->mapped_growth, figures->mapped_growth, 1);
    sum->memory_growth = wrapping_add(sum->memory_growth, figures->memory_growth, 1);
    sum->modes |= figures->modes;
}

void totals_add(struct aggregator *aggregator, struct process_totals *totals,
                const struct period_figures *figures)
{
    if (totals->interval != aggregator->interval) {
        totals_clear(totals, PERIOD_INTERVAL);
        if (totals != &aggregator->all)
            *array_add(&aggregator->active_pids.list) = (uint32_t)totals->pid;
    }
    totals->interval = aggregator->interval;
    for (int period = 0; period < PERIOD_COUNT; period++)
        if (period != PERIOD_SELECTED || aggregator_is_selected(aggregator))
            figures_add(&totals->over[period], figures);
    quantity_add(&totals->live, figures->growth, 1);
}

static void classes_add(struct size_class *sum, const struct size_class *classes)
{
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        sum[i].blocks += classes[i].blocks;
        sum[i].bytes += classes[i].bytes;
    }
}

void totals_add_sizes(const struct aggregator *aggregator, struct process_totals *totals,
                      const struct size_histogram *sizes)
{
    if (!totals->sizes)
        totals->sizes = memory_new(PERIOD_COUNT, sizeof(*totals->sizes));
    for (int period = 0; period < PERIOD_COUNT; period++) {
        if (period == PERIOD_SELECTED && !aggregator_is_selected(aggregator))
            continue;
        classes_add(totals->sizes[period].requested, sizes->requested);
        classes_add(totals->sizes[period].actual, sizes->actual);
    }
}

const struct size_histogram *totals_sizes(const struct process_totals *totals, enum period period)
{
    for (size_t i = 0; totals->sizes && i < SIZE_CLASSES; i++)
        if (totals->sizes[period].requested[i].blocks)
            return &totals->sizes[period];
    return NULL;
}

void totals_clear(struct process_totals *totals, enum period period)
{
    totals->over[period] = (struct period_figures){0};
    if (totals->sizes)
        totals->sizes[period] = (struct size_histogram){0};
}

void totals_free(struct process_totals *totals)
{
    free(totals->sizes);
}

struct quantity totals_live(const struct process_totals *totals)
{
    struct quantity live = totals->live;

    quantity_add(&live, totals->survivors, 1);
    if (!live.samples && !live.actual && totals->over[PERIOD_RUN].sample_bytes)
        return (struct quantity){0};
    if (totals->survivors.samples && !totals->outlived_memory)
        return quantity_within(live, totals->memory);
    return live;
}

bool totals_is_unmeasured(const struct process_totals *totals)
{
    const struct period_figures *run = &totals->over[PERIOD_RUN];
    struct quantity live = totals_live(totals);

    return figures_have_windows(run) && !run->windows && !live.blocks && !live.samples;
}

/* The error is at most that of the heaps at both ends, and at most that of all the traffic. */
struct range totals_growth_range(const struct process_totals *totals, enum period period)
{
    const struct period_figures *figures = &totals->over[period];
    double growth = (double)figures->growth.actual;
    double variance = fmin(2 * totals->live.variance - figures->growth.variance,
                           figures->allocated.variance + figures->freed.variance);
    double error = 2 * sqrt(fmax(variance, 0)) + 2 * (double)figures->sample_bytes;

    return (struct range){growth - error, growth + error};
}

bool figures_have_windows(const struct period_figures *figures)
{
    return heap_modes_with(figures->modes, MODE_USES_WINDOWS);
}

bool figures_are_estimates(const struct period_figures *figures)
{
    return heap_modes_with(figures->modes, MODE_ESTIMATES);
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

struct quantity activity_quantity(const struct sampling *sampling, enum metric metric,
                                  struct events events)
{
    struct quantity quantity = {.count = events.count, .value = events.value};

    if (metric == METRIC_CPU)
        quantity.samples = events.count;
    else if (metric == METRIC_FAULT && sampling->fault_period > 1 && events.count > 0)
        quantity.samples = MAX(events.count / sampling->fault_period, 1);
    if (quantity.samples)
        quantity.variance = (double)events.value * (double)events.value / (double)quantity.samples;
    return quantity;
}

static uint64_t less(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

uint64_t figures_recorded_ns(const struct period_figures *figures, struct span span)
{
    return less(less(span.end_ns, span.start_ns), figures->stopped_ns);
}

double figures_recorded_seconds(const struct period_figures *figures, struct span span)
{
    return (double)figures_recorded_ns(figures, span) / NS_PER_S;
}

struct quantity figures_recorded_frees(const struct period_figures *figures)
{
    struct quantity frees = figures->freed;

    quantity_add(&frees, figures->freed_stopped, -1);
    return frees;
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
        parts->heap = less(parts->heap, (uint64_t)MAX(held, 0));
        parts->mappings = less(parts->mappings, (uint64_t)MAX(heap->mapped.actual, 0));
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
        .files = less(totals->memory.rss, totals->memory.anonymous),
    };

    if (totals == &aggregator->all && totals->memory.rss)
        leave_out_ended(aggregator, &parts);
    parts.rest = less(less(totals->memory.anonymous, parts.heap), parts.mappings);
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
