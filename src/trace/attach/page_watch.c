#include "trace/attach/page_watch.h"

#include "trace/attach/samplers.h"
#include "trace/estimate/page_samples.h"

#include <math.h>
#include <sys/param.h>
#include <time.h>

/* The parts of the budget that faults and mappings may take. Fewer faults can be looked at, but
 * every unmapping has to be. */
#define SHARE_FOR_FAULTS 0.15
#define SHARE_FOR_MAPPINGS 0.5
/* A younger child has often yet to exec, or is about to exit, and gets no scan either. */
#define YOUNGEST_CHILD_NS NS_PER_S
#define SLICE_NS (500 * NS_PER_MS)
/* It gets a look whenever it has cost this much, and at this interval while its period is
 * above 1. */
#define COST_PER_LOOK_NS (2 * NS_PER_MS)
#define LOOK_NS NS_PER_S
/* Mappings may outrun their part by this much, as in a burst at the start of a program. */
#define MAPPING_CREDIT_NS (8.0 * NS_PER_MS)
/* Then they go unwatched for this long, and each further time for twice as long. */
#define FIRST_REST_NS (4 * NS_PER_S)
#define MOST_DOUBLINGS 4
/* What `calls_per_site` is at a budget of 100%, and its limit. It is 16 by default. */
#define CALLS_PER_BUDGET 800
#define MOST_CALLS_PER_SITE 256

/* These are primes, so as to keep out of step with a program's rhythm. */
static const uint32_t fault_periods[] = {1, 3, 7, 17, 43, 113, 307, 809, 2111};

bool page_watch_is_wanted(const struct capture_options *options)
{
    return options->scans && heap_mode_has(options->heap, MODE_TRACES_HEAP) &&
           !options->sampling.whole_machine;
}

void page_watch_fill_settings(const struct capture_options *options, struct settings *settings)
{
    struct timespec jiffy = {.tv_nsec = 4 * NS_PER_MS};

    clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
    settings->watches_pages = page_watch_is_wanted(options);
    settings->calls_per_site =
        (uint32_t)fmin(ceil(options->budget * CALLS_PER_BUDGET), MOST_CALLS_PER_SITE);
    settings->slice_jiffies = (uint32_t)(SLICE_NS / (uint64_t)jiffy.tv_nsec);
}

/* The kernel cannot change the period of the events that threads have inherited. Threads that get
 * no event only leave fewer samples. */
static void sample_faults(struct traced_process *process, size_t step)
{
    struct page_watcher *watcher = &process->page_watcher;

    descriptors_close(&watcher->samplers);
    watcher->step = step;
    samplers_attach(process, (struct sampler){SAMPLER_TOUCHES, fault_periods[step]},
                    &watcher->samplers);
}

/* What the process has earned since then, of that part of its budget. */
static double earned_since(const struct traced_process *process, const struct cost_reading *reading,
                           uint64_t now, double share)
{
    return (double)(now - reading->time_ns + 1) * process->overhead.budget.share * share *
           fmax(process->overhead.load.capacity, LEAST_CAPACITY);
}

/* A lower period needs room to spare, or it would soon be raised again. */
static void adapt_period(struct traced_process *process, uint64_t now)
{
    struct page_watcher *watcher = &process->page_watcher;
    struct cost_reading reading = {now, process->state->pages.fault_ns};
    double cost_ns = (double)(reading.cost_ns - watcher->faults.cost_ns);
    double earned_ns = earned_since(process, &watcher->faults, now, SHARE_FOR_FAULTS);
    double least = cost_ns / earned_ns * fault_periods[watcher->step];
    size_t step = watcher->step;

    if (now < watcher->faults.time_ns + LOOK_NS && cost_ns < earned_ns + COST_PER_LOOK_NS)
        return;
    while (step + 1 < COUNT_OF(fault_periods) && fault_periods[step] < least)
        step++;
    while (step && fault_periods[step - 1] > 1.5 * least)
        step--;
    if (step != watcher->step)
        sample_faults(process, step);
    watcher->faults = reading;
}

static void forget_mappings(const struct traced_process *process)
{
    struct page_samples *samples = program_of(process)->pages;

    if (samples)
        page_samples_forget_mappings(samples);
}

static void rest_mappings(struct traced_process *process, uint64_t now)
{
    struct page_watcher *watcher = &process->page_watcher;

    if (!watcher->rests)
        log_line("process %d maps and unmaps too often for the budget, so its mappings are known "
                 "only by who touches them; raise --budget to learn who maps them",
                 process->target.pid);
    process->state->pages.sees_mappings = false;
    forget_mappings(process);
    watcher->debt_ns = 0;
    watcher->rested_ns = now + (FIRST_REST_NS << MIN(watcher->rests, MOST_DOUBLINGS));
    watcher->rests++;
}

static void adapt_mappings(struct traced_process *process, uint64_t now)
{
    struct page_watcher *watcher = &process->page_watcher;
    struct page_watch *watch = &process->state->pages;
    struct cost_reading reading = {now, watch->mapping_ns};

    watcher->debt_ns += (double)(reading.cost_ns - watcher->mappings.cost_ns) -
                        earned_since(process, &watcher->mappings, now, SHARE_FOR_MAPPINGS);
    watcher->debt_ns = fmax(watcher->debt_ns, 0);
    watcher->mappings = reading;
    if (watcher->debt_ns > MAPPING_CREDIT_NS) {
        rest_mappings(process, now);
    } else if (now >= watcher->rested_ns) {
        watcher->rested_ns = 0;
        watch->sees_mappings = process->context->kernel.features.has[FEATURE_MAPPING_SEARCHES];
    }
}

uint64_t page_watch_tick(struct traced_process *process)
{
    struct page_watcher *watcher = &process->page_watcher;
    struct page_watch *watch = &process->state->pages;

    if (watcher->has_ended || !page_watch_is_wanted(&process->context->options))
        return UINT64_MAX;

    uint64_t now = clock_now_ns();
    if (!watcher->faults.time_ns) {
        uint64_t due_ns = process->is_named ? 0 : program_of(process)->began_ns + YOUNGEST_CHILD_NS;

        if (now < due_ns)
            return due_ns;
        sample_faults(process, 0);
        watcher->faults.time_ns = watcher->mappings.time_ns = now;
    }
    if (watch->has_missed_unmapping) {
        watch->has_missed_unmapping = false;
        forget_mappings(process);
    }
    adapt_period(process, now);
    adapt_mappings(process, now);
    watch->alarm_ns = watch->fault_ns + watch->mapping_ns + COST_PER_LOOK_NS;
    return MIN(watcher->step ? watcher->faults.time_ns + LOOK_NS : UINT64_MAX,
               watcher->rested_ns ?: UINT64_MAX);
}

void page_watch_end(struct traced_process *process)
{
    process->page_watcher.has_ended = true;
    process->state->pages.sees_mappings = false;
    descriptors_close(&process->page_watcher.samplers);
}
