/* The policy for named processes and their children. */
#include "trace/schedule/policies.h"

#include "trace/attach/heap_probes.h"
#include "trace/attach/links.h"
#include "trace/attach/modes.h"
#include "trace/attach/overhead.h"
#include "trace/attach/page_watch.h"
#include "trace/schedule/aims.h"
#include "trace/schedule/auto_mode.h"
#include "trace/schedule/cpu_bursts.h"
#include "trace/schedule/effort.h"
#include "trace/schedule/mallctl_limit.h"
#include "trace/schedule/object_watch.h"
#include "trace/schedule/window_length.h"
#include "trace/schedule/window_scale.h"

#include <sys/param.h>

#define LONG_PAUSE_NS (10 * NS_PER_S)

struct per_process {
    struct window_policy policy;
    /* The CPU time that has been charged: of this thread, of the guard and of the main thread. */
    uint64_t paid_cpu_ns;
    uint64_t paid_guard_ns;
    uint64_t paid_main_ns;
};

static size_t count_windowed(const struct process_table *processes)
{
    size_t windowed = 0;

    array_each (process, &processes->list)
        windowed += heap_mode_has((*process)->mode, MODE_USES_WINDOWS);
    return windowed;
}

/* Windows pay only for their own processes' part, or one busy worker among a hundred idle ones
 * would never have any. */
static void note_shared_work(struct window_policy *policy, uint64_t since_cpu_ns)
{
    struct per_process *shared = (struct per_process *)policy;
    const struct process_table *processes = policy->windows->events->processes;
    size_t all = processes->list.count;

    if (all)
        shared->paid_cpu_ns +=
            (clock_thread_ns() - since_cpu_ns) * (all - count_windowed(processes)) / all;
}

/* On a busy machine our own time is taken from the targets, so windows pay for it. */
static void account_all(struct window_policy *policy)
{
    struct per_process *shared = (struct per_process *)policy;
    const struct process_table *processes = policy->windows->events->processes;
    uint64_t began_cpu_ns = clock_thread_ns();
    uint64_t guard_ns = guard_cpu_ns(processes->context->guard);
    uint64_t main_ns = clock_ns(processes->context->main_clock);
    size_t windowed = count_windowed(processes);

    array_each (process, &processes->list) {
        bool pays = windowed && heap_mode_has((*process)->mode, MODE_USES_WINDOWS);
        uint64_t part = pays ? (began_cpu_ns - shared->paid_cpu_ns) / windowed : 0;
        uint64_t guard_part = pays ? (guard_ns - shared->paid_guard_ns) / windowed : 0;

        overhead_account(*process, overhead_own_cost(*process, part) +
                                       overhead_guard_cost(*process, guard_part));
        overhead_account_main_thread(*process,
                                     (main_ns - shared->paid_main_ns) / processes->list.count);
    }
    shared->paid_main_ns = main_ns;
    shared->paid_guard_ns = guard_ns;
    shared->paid_cpu_ns = began_cpu_ns;
    note_shared_work(policy, began_cpu_ns);
}

/* Between windows, the alarm rings when the growth paths have cost as much as a window. If that
 * was too soon for the budget, they rest until the next one. */
static void watch_growth_cost(struct traced_process *process, bool has_rung)
{
    uint64_t allowance = MAX(window_length_usual(process).all_ns, LONG_SPELL_NS);
    double earned = (double)(process->totals.work_ns - process->schedule.work_at_alarm_ns) *
                    process->overhead.budget.share;

    if (has_rung && (double)allowance > earned / 2 && !overhead_detach_due_ns(process))
        growth_probes_set(process, false);
    process->schedule.work_at_alarm_ns = process->totals.work_ns;
    overhead_renew_alarm(process, allowance);
}

/* On average half of the first window is paid for ahead, so that a short run keeps the budget. */
static void schedule_first(struct traced_process *process)
{
    double paid_in_ns =
        (double)window_length_usual(process).all_ns / process->overhead.budget.share;

    process->schedule.series =
        (struct window_series){.due_ns = process->mode_began_ns + (uint64_t)(paid_in_ns / 2)};
}

static struct traced_process *open_window(struct window_policy *policy,
                                          struct traced_process *process)
{
    growth_probes_set(process, true);
    window_length_learn_fixed_cost(process);
    aims_choose(process);
    window_open(policy->windows, process);
    return process;
}

static void close_window(struct window_policy *policy, struct traced_process *process)
{
    double slowdown = window_close(policy->windows, process);

    /* Now, since waking up at another time would disturb a busy machine once more. */
    window_check_survivors(policy->windows, process, clock_now_ns());
    account_all(policy);
    process->overhead.budget.share = mode_window_share(process);
    watch_growth_cost(process, false);
    auto_mode_note_window(process, slowdown);
    process->schedule.rested_ns = effort_rest_until(process, clock_now_ns());
}

static uint64_t step(struct window_policy *policy, struct traced_process *process, bool must_close)
{
    struct window_series *series = &process->schedule.series;
    struct series_funds funds = {&process->overhead.budget, &process->overhead.load.capacity,
                                 window_length_usual(process).all_ns};
    uint64_t due_ns = scheduler_step(policy, series, funds, process, must_close);

    /* A window would only meet the same obstacle before the retry. */
    if (due_ns == series->due_ns && links_obstacle(process, LINKS_HEAP))
        due_ns = series->due_ns = MAX(due_ns, links_retry_ns(process));
    return due_ns;
}

static void explain_long_pause(struct traced_process *process)
{
    const struct process_state *state = process->state;
    uint64_t cost_ns = process->totals.cost_ns - process->overhead.stated_ns;
    const char *cause = "memtrace's own work on it";

    if (process->schedule.told_of_pause || links_obstacle(process, LINKS_HEAP) ||
        process->overhead.accounted_ns <
            MAX(window_covered_until_ns(process), process->schedule.rested_ns) + LONG_PAUSE_NS)
        return;
    if (2 * state->descendants_ns > cost_ns)
        cause = "what the probes have cost its forked children";
    else if (2 * state->spent_ns > cost_ns)
        cause = "what the probes have cost it so far";
    else if (process->totals.windows && !process_detaches_quickly(process))
        cause = "the slow removal of probes without multi links";
    log_line("process %d has had no window for %llu s, since %s uses up the budget%s",
             process->target.pid, LONG_PAUSE_NS / NS_PER_S, cause,
             budget_can_rise(process->context->options.budget)
                 ? "; raise --budget for a result sooner"
                 : "");
    process->schedule.told_of_pause = true;
}

static uint64_t tick_process(struct window_policy *policy, struct traced_process *process)
{
    if (heap_mode_has(process->context->options.heap, MODE_KEEPS_BUDGET))
        mallctl_limit_tick(process);
    auto_mode_tick(process);

    uint64_t now = clock_now_ns();
    if (effort_tick(process, now) >= 1)
        process->schedule.rested_ns = MIN(process->schedule.rested_ns, now);
    if (!heap_mode_has(process->mode, MODE_USES_WINDOWS))
        return window_check_survivors(policy->windows, process, now);
    if (!process->schedule.series.due_ns) {
        window_scale_restart(process);
        schedule_first(process);
    }

    if (!process->window.is_open && process->window.owes_fixed_cost &&
        !guard_is_detaching(process->context->guard, false))
        window_length_learn_fixed_cost(process);

    bool rests = !process->window.is_open && !process->schedule.series.owes_pause &&
                 now < process->schedule.rested_ns;
    uint64_t due_ns = rests ? process->schedule.rested_ns : step(policy, process, false);
    if (process->window.is_open)
        return due_ns;
    if (process->state->alarm_ns == UINT64_MAX)
        watch_growth_cost(process, true);
    explain_long_pause(process);
    return due_ns;
}

static uint64_t tick(struct window_policy *policy)
{
    const struct process_table *processes = policy->windows->events->processes;
    uint64_t next = UINT64_MAX;

    account_all(policy);
    for (size_t i = 0; i < processes->list.count; i++) {
        struct traced_process *process = processes->list.items[i];

        if (process->exited || !process->program || process->next_mode != process->mode)
            continue;

        uint64_t wanted = tick_process(policy, process), burst = bursts_tick(process);
        uint64_t look = page_watch_tick(process);
        uint64_t move = object_watch_tick(process, policy->windows->events->stacks);
        next = MIN(MIN(next, MIN(look, move)), MIN(wanted, burst));
    }
    return next;
}

static void before_cut(struct window_policy *policy)
{
    const struct process_table *processes = policy->windows->events->processes;

    for (size_t i = 0; i < processes->list.count; i++) {
        struct traced_process *process = processes->list.items[i];

        if (process->window.is_open)
            step(policy, process, true);
        if (!heap_mode_has(process->next_mode, MODE_TRACES_HEAP))
            links_remove(process, LINKS_HEAP);
    }
    /* With many processes, some window is open at all other times. */
    array_each (process, &processes->list) {
        if (!(*process)->exited)
            window_check_survivors(policy->windows, *process, clock_now_ns());
    }
    account_all(policy);
}

static void after_cut(struct window_policy *policy)
{
    struct event_reader *events = policy->windows->events;

    for (size_t i = 0; i < events->processes->list.count; i++) {
        struct traced_process *process = events->processes->list.items[i];

        if (!auto_mode_switch(events, process))
            continue;
        window_restart(process);
        schedule_first(process);
        process->schedule.work_at_alarm_ns = process->totals.work_ns;
    }
}

struct window_policy *per_process_new(struct windows *windows)
{
    struct per_process shared = {
        {tick, before_cut, after_cut, open_window, close_window, windows, NULL, note_shared_work},
        0,
        guard_cpu_ns(windows->events->context->guard),
        clock_ns(windows->events->context->main_clock)};

    return memory_copy(&shared, sizeof(shared));
}
