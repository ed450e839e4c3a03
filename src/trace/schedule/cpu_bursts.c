#include "trace/schedule/cpu_bursts.h"

#include "process/proc.h"
#include "trace/attach/overhead.h"
#include "trace/kernel/samplers.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

/* The time that one burst stands for. */
#define CYCLE_NS (200 * NS_PER_MS)
#define LEAST_FACTOR 8
#define MOST_FACTOR 32
/* Each takes two system calls for a burst. */
#define MOST_THREADS 128

static uint32_t factor_for(const struct traced_process *process)
{
    return MIN(MAX_FREQUENCY / process->context->options.sampling.frequency, MOST_FACTOR);
}

static bool would_gain(const struct traced_process *process)
{
    const struct capture_options *options = &process->context->options;

    /* Whoever names the clock gets it as it is. */
    return heap_mode_has(options->heap, MODE_KEEPS_BUDGET) && process->context->lacks_cycles &&
           process->cpu_samplers.list.count && factor_for(process) >= LEAST_FACTOR &&
           overhead_switches_often(process);
}

static bool same_threads(const struct pids *one, const struct pids *other)
{
    bool same = one->list.count == other->list.count;

    for (size_t i = 0; same && i < one->list.count; i++)
        same = one->list.items[i] == other->list.items[i];
    return same;
}

/* Returns -EAGAIN if a thread has started meanwhile, which may have got no sampler. */
static int open_samplers(struct traced_process *process, struct descriptors *links)
{
    struct pids before = {0}, after = {0};

    proc_threads(process->target.pid, &before);

    int result = before.list.count > MOST_THREADS ? -E2BIG : 0;
    array_each (thread, &before.list) {
        if (!result || result == -ESRCH)
            result = kernel_sample_in_bursts(&process->context->kernel, *thread,
                                             factor_for(process), links, &process->bursts.switches);
    }
    proc_threads(process->target.pid, &after);
    if (!result || result == -ESRCH)
        result = same_threads(&before, &after) ? 0 : -EAGAIN;
    array_free(&before.list);
    array_free(&after.list);
    return result;
}

static void change_over(struct traced_process *process, uint64_t now)
{
    struct bursts *bursts = &process->bursts;
    struct descriptors links = {0};
    int result = open_samplers(process, &links);

    if (result) {
        descriptors_close(&links);
        descriptors_close(&bursts->switches);
        bursts->refused = result != -EAGAIN;
        bursts->due_ns = now + NS_PER_S;
        return;
    }
    descriptors_close(&process->cpu_samplers);
    process->cpu_samplers = links;
    process->state->burst_factor = factor_for(process);
    bursts->covered_ns = bursts->due_ns = now;
    log_line(
        "process %d switches often, which makes the clock dear, so its CPU is sampled in bursts; "
        "--cpu clock samples all the time",
        process->target.pid);
}

uint64_t bursts_tick(struct traced_process *process)
{
    struct bursts *bursts = &process->bursts;
    uint64_t now = clock_now_ns();

    if (!bursts->switches.list.count && !bursts->refused && now >= bursts->due_ns &&
        would_gain(process))
        change_over(process, now);
    if (!bursts->switches.list.count)
        return UINT64_MAX;
    if (now < bursts->due_ns)
        return bursts->due_ns;

    uint64_t burst_ns = CYCLE_NS / process->state->burst_factor;
    kernel_switch_samplers(&bursts->switches, !bursts->began_ns);
    now = clock_now_ns();
    if (!bursts->began_ns) {
        bursts->began_ns = now;
        return bursts->due_ns = now + burst_ns;
    }
    /* One that ran long is made up for, and the next lies anywhere in the time that it stands for.
     */
    bursts->covered_ns += (now - bursts->began_ns) * process->state->burst_factor;
    bursts->began_ns = 0;
    bursts->due_ns = bursts->covered_ns + (uint64_t)(random_unit(&process->context->random) *
                                                     (double)(CYCLE_NS - burst_ns));
    return bursts->due_ns;
}

/* The clock stands still while it is being set, so a burst misses some of the time. */
void bursts_scale(struct traced_process *process, struct process_epoch *part, bool alone)
{
    struct bursts *bursts = &process->bursts;
    uint64_t cpu_ns = bursts->switches.list.count ? proc_cpu_ns(process->target.pid) : 0;
    double sampled = 0;

    array_each (count, &part->counts)
        sampled += count->metric == METRIC_CPU ? (double)count->amount.value : 0;
    if (!cpu_ns || (alone && sampled <= 0 && !part->paused))
        return;

    bool is_known =
        alone && !part->ended && bursts->counted_cpu_ns && cpu_ns > bursts->counted_cpu_ns;
    double used = (double)(cpu_ns - bursts->counted_cpu_ns);
    array_each (count, &part->counts) {
        if (is_known && count->metric == METRIC_CPU)
            count->amount.value = llround((double)count->amount.value * used / sampled);
    }
    bursts->counted_cpu_ns = cpu_ns;
}
