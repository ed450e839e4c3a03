#include "analysis/aggregator/process_totals.h"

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
    sum->scans += figures->scans;
    sum->events += figures->events;
    sum->sample_bytes = MAX(sum->sample_bytes, figures->sample_bytes);
    for (size_t i = 0; i < ACTIVITY_SLOTS; i++)
        events_add(&sum->activity[i], figures->activity[i]);
    sum->whole_cpu_samples = wrapping_add(sum->whole_cpu_samples, figures->whole_cpu_samples, 1);
    sum->mapped_growth = wrapping_add(sum->mapped_growth, figures->mapped_growth, 1);
    sum->memory_growth = wrapping_add(sum->memory_growth, figures->memory_growth, 1);
    sum->modes |= figures->modes;
}

void totals_add(struct process_totals *totals, const struct period_figures *figures,
                struct current_epoch now)
{
    if (totals->interval != now.interval)
        totals_clear(totals, PERIOD_INTERVAL);
    totals->interval = now.interval;
    for (int period = 0; period < PERIOD_COUNT; period++)
        if (period != PERIOD_SELECTED || now.is_selected)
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

void totals_add_sizes(struct process_totals *totals, const struct size_histogram *sizes,
                      struct current_epoch now)
{
    if (!totals->sizes)
        totals->sizes = memory_new(PERIOD_COUNT, sizeof(*totals->sizes));
    for (int period = 0; period < PERIOD_COUNT; period++) {
        if (period == PERIOD_SELECTED && !now.is_selected)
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

uint32_t activity_period(const struct sampling *sampling, enum metric metric)
{
    if (metric == METRIC_FAULT)
        return sampling->fault_period > 1 ? sampling->fault_period : 0;
    return metric == METRIC_CPU;
}

struct quantity activity_quantity(const struct sampling *sampling, enum metric metric,
                                  struct events events)
{
    uint32_t period = activity_period(sampling, metric);
    struct quantity quantity = {.count = events.count, .value = events.value};

    if (period && events.count > 0)
        quantity.samples = MAX(events.count / period, 1);
    if (quantity.samples)
        quantity.variance = (double)events.value * (double)events.value / (double)quantity.samples;
    return quantity;
}

uint64_t figures_recorded_ns(const struct period_figures *figures, struct span span)
{
    return bounded_minus(bounded_minus(span.end_ns, span.start_ns), figures->stopped_ns);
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
