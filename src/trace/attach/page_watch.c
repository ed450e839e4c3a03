#include "trace/attach/page_watch.h"

#include "trace/attach/samplers.h"
#include "trace/estimate/page_samples.h"

#include <math.h>
#include <time.h>

/* The parts of the budget that faults and mappings may take. Fewer faults can be looked at, but
 * every unmapping has to be. */
#define SHARE_FOR_FAULTS 0.15
#define SHARE_FOR_MAPPINGS 0.6
/* A younger child has often yet to exec, or is about to exit, and gets no scan either. */
#define YOUNGEST_CHILD_NS NS_PER_S
#define SLICE_NS (500 * NS_PER_MS)
/* It gets a look whenever it has cost this much, and at this interval while it is reduced. */
#define COST_PER_LOOK_NS (2 * NS_PER_MS)
#define LOOK_NS NS_PER_S
/* Mappings may outrun their part by this much, as in a burst at the start of a program. */
#define MAPPING_CREDIT_NS (10.0 * NS_PER_MS)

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

/* `excess` is the faults' cost over what they may cost. A lower period needs room to spare. */
static void adapt_period(struct traced_process *process, double excess, bool may_lower)
{
    size_t step = process->page_watcher.step;
    double least = excess * fault_periods[step];

    while (step + 1 < COUNT_OF(fault_periods) && fault_periods[step] < least)
        step++;
    while (may_lower && step && fault_periods[step - 1] > 1.5 * least)
        step--;
    if (step != process->page_watcher.step)
        sample_faults(process, step);
}

static void forget_mappings(const struct traced_process *process)
{
    struct page_samples *samples = program_of(process)->pages;

    if (samples)
        page_samples_forget_mappings(samples);
}

/* Once the credit is spent, mappings go unwatched until all of it has been earned again. */
static void adapt_mappings(struct traced_process *process, double earned_ns, double cost_ns)
{
    struct page_watcher *watcher = &process->page_watcher;
    struct page_watch *watch = &process->state->pages;

    watcher->debt_ns = fmax(watcher->debt_ns + cost_ns - earned_ns, 0);
    if (watcher->debt_ns == 0) {
        watch->sees_mappings = process->context->kernel.features.has[FEATURE_MAPPING_SEARCHES];
    } else if (watcher->debt_ns > MAPPING_CREDIT_NS && watch->sees_mappings) {
        watch->sees_mappings = false;
        forget_mappings(process);
        if (!watcher->told_of_rest)
            log_line("process %d maps and unmaps too often for the budget, so its mappings are "
                     "known only by who touches them; raise --budget to learn who maps them",
                     process->target.pid);
        watcher->told_of_rest = true;
    }
}

static void look(struct traced_process *process, uint64_t now)
{
    struct page_watcher *watcher = &process->page_watcher;
    struct page_watch *watch = &process->state->pages;
    uint64_t fault_ns = watch->fault_ns, mapping_ns = watch->mapping_ns;
    double earned_ns = (double)(now - watcher->looked_ns + 1) * process->context->options.budget *
                       fmax(process->overhead.load.capacity, LEAST_CAPACITY);

    adapt_period(process, (double)(fault_ns - watcher->fault_ns) / (earned_ns * SHARE_FOR_FAULTS),
                 now >= watcher->looked_ns + LOOK_NS);
    adapt_mappings(process, earned_ns * SHARE_FOR_MAPPINGS,
                   (double)(mapping_ns - watcher->mapping_ns));
    watcher->looked_ns = now;
    watcher->fault_ns = fault_ns;
    watcher->mapping_ns = mapping_ns;
    watch->alarm_ns = fault_ns + mapping_ns + COST_PER_LOOK_NS;
}

uint64_t page_watch_tick(struct traced_process *process)
{
    struct page_watcher *watcher = &process->page_watcher;
    struct page_watch *watch = &process->state->pages;

    if (watcher->has_ended || !page_watch_is_wanted(&process->context->options))
        return UINT64_MAX;

    uint64_t now = clock_now_ns();
    if (!watcher->looked_ns) {
        uint64_t due_ns = process->is_named ? 0 : program_of(process)->began_ns + YOUNGEST_CHILD_NS;

        if (now < due_ns)
            return due_ns;
        sample_faults(process, 0);
        look(process, now);
    }
    if (__atomic_exchange_n(&watch->has_missed_unmapping, false, __ATOMIC_RELAXED))
        forget_mappings(process);
    if (watch->alarm_ns == UINT64_MAX || now >= watcher->looked_ns + LOOK_NS)
        look(process, now);
    return watcher->step || watcher->debt_ns > 0 ? watcher->looked_ns + LOOK_NS : UINT64_MAX;
}

void page_watch_end(struct traced_process *process)
{
    process->page_watcher.has_ended = true;
    process->state->pages.sees_mappings = false;
    descriptors_close(&process->page_watcher.samplers);
}
