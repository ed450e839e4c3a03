#include "trace/schedule/scheduler.h"

#include "trace/attach/modes.h"
#include "trace/attach/overhead.h"
#include "trace/processes/mappings.h"
#include "trace/schedule/auto_mode.h"

#include <stdlib.h>

uint64_t scheduler_step(struct window_policy *policy, struct window_series *series,
                        struct series_funds funds, struct traced_process *latest, bool must_close)
{
    uint64_t now = clock_now_ns();

    if (latest && latest->window.is_open) {
        if (must_close || window_tick(latest, now))
            policy->close(policy, latest);
    } else if (!must_close && !series->owes_pause && now >= series->due_ns) {
        series->owes_pause = true;
        if (!(latest && overhead_detach_due_ns(latest)) &&
            !budget_is_overdrawn(funds.budget, funds.allowance_ns))
            latest = policy->open(policy, latest);
    }
    if (latest && latest->window.is_open)
        return latest->window.due_ns;
    /* A slow detach goes on costing, so the pause is chosen only once that has been paid for. */
    if (latest && overhead_detach_due_ns(latest))
        return overhead_detach_due_ns(latest);
    if (series->owes_pause)
        series->due_ns = clock_now_ns() + budget_pause(funds.budget, *funds.capacity,
                                                       &policy->windows->events->context->random);
    series->owes_pause = false;
    return series->due_ns;
}

int scheduler_prepare(struct scheduler *scheduler, struct event_reader *events, struct error *error)
{
    scheduler->windows.events = events;
    array_each (process, &events->processes->list) {
        mappings_publish(*process);

        /* A child may have exited. Any other failure is an obstacle, which is told and counted. */
        int result = auto_mode_prepare(*process, error);
        if (result && (*process)->is_named)
            return result;
    }
    /* A slow detach is over before the windows begin, which need not pay for it. */
    array_each (process, &events->processes->list)
        guard_is_detaching(events->context->guard,
                           heap_mode_has((*process)->mode, MODE_USES_WINDOWS));
    return 0;
}

void scheduler_start(struct scheduler *scheduler,
                     struct window_policy *(*new_policy)(struct windows *windows))
{
    struct windows *windows = &scheduler->windows;
    const struct trace_context *context = windows->events->context;

    if (heap_mode_has(context->options.heap, MODE_TRACES_HEAP))
        scheduler->policy = new_policy(windows);
    array_each (process, &windows->events->processes->list)
        mode_start(*process, context->start_ns);
}

uint64_t scheduler_tick(struct scheduler *scheduler)
{
    return scheduler->policy ? scheduler->policy->tick(scheduler->policy) : UINT64_MAX;
}

void scheduler_before_cut(struct scheduler *scheduler)
{
    const struct event_reader *events = scheduler->windows.events;
    const struct capture_options *options = &events->context->options;

    if (scheduler->policy) {
        scheduler->policy->before_cut(scheduler->policy);
    } else if (options->scans && !options->sampling.whole_machine) {
        /* The cost of scans is stated as a share of the work, which only a policy counts. */
        array_each (process, &events->processes->list)
            overhead_account(*process, 0);
    }
}

void scheduler_after_cut(struct scheduler *scheduler)
{
    if (scheduler->policy && scheduler->policy->after_cut)
        scheduler->policy->after_cut(scheduler->policy);
}

void scheduler_note_shared_work(struct scheduler *scheduler, uint64_t since_cpu_ns)
{
    if (scheduler->policy && scheduler->policy->note_shared_work)
        scheduler->policy->note_shared_work(scheduler->policy, since_cpu_ns);
}

void scheduler_note_exit(struct scheduler *scheduler, struct traced_process *process)
{
    if (process->window.is_open)
        window_close(&scheduler->windows, process);
}

void scheduler_charge_scan(struct scheduler *scheduler, struct traced_program *program,
                           uint64_t cost_ns)
{
    struct budget *shared = scheduler->policy ? scheduler->policy->budget : NULL;

    if (shared)
        shared->owed_ns += (double)cost_ns;
    else
        program->process->overhead.budget.owed_ns +=
            overhead_beside_windows(program->process, cost_ns);
    program->scan_cost_ns += cost_ns;
}

void scheduler_free(struct scheduler *scheduler)
{
    free(scheduler->policy);
}
