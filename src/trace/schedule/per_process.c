#include "trace/schedule/per_process.h"

#include "trace/attach/heap_probes.h"
#include "trace/attach/links.h"
#include "trace/attach/modes.h"
#include "trace/attach/overhead.h"
#include "trace/schedule/auto_mode.h"

#include <sys/param.h>

#define LONG_PAUSE_NS (10 * NS_PER_S)

struct own_schedule {
    struct schedule schedule;
    struct traced_process *process;
    uint64_t work_at_alarm_ns; /* when the alarm was last set between windows */
    bool told_of_pause;
};

/* On a busy machine our own time is taken from the targets, so windows pay for it. */
void per_process_account_all(struct windows *windows)
{
    const struct process_table *processes = windows->events->processes;
    uint64_t own = clock_thread_ns() + guard_cpu_ns(processes->context->guard);
    size_t windowed = 0;

    array_each (process, &processes->list)
        windowed += heap_mode_has((*process)->mode, MODE_USES_WINDOWS);
    array_each (process, &processes->list) {
        bool pays = windowed && heap_mode_has((*process)->mode, MODE_USES_WINDOWS);
        uint64_t part = pays ? (own - windows->paid_cpu_ns) / windowed : 0;

        overhead_account(*process, budget_own_cost(part, overhead_load(*process).running,
                                                   processes->context->cpus));
    }
    windows->paid_cpu_ns = own;
}

/* Between windows, the alarm rings when the growth paths have cost as much as a window. If that
 * was too soon for the budget, they rest until the next one. */
static void watch_growth_cost(struct own_schedule *own, bool has_rung)
{
    struct traced_process *process = own->process;
    uint64_t allowance = window_allowance(process);
    double earned =
        (double)(process->totals.work_ns - own->work_at_alarm_ns) * own->schedule.budget->share;

    if (has_rung && (double)allowance > earned / 2 && !overhead_detach_due_ns(process))
        growth_probes_set(process, false);
    own->work_at_alarm_ns = process->totals.work_ns;
    overhead_renew_alarm(process, allowance);
}

static void account(struct schedule *schedule, bool has_closed, double slowdown)
{
    struct own_schedule *own = (struct own_schedule *)schedule;

    if (!has_closed)
        return;
    /* Now, since waking up at another time would disturb a busy machine once more. */
    window_check_survivors(schedule->windows, own->process, clock_now_ns());
    per_process_account_all(schedule->windows);
    schedule->budget->share = mode_window_share(own->process);
    watch_growth_cost(own, false);
    auto_mode_note_window(own->process, slowdown);
}

static bool open_window(struct schedule *schedule)
{
    struct traced_process *process = ((struct own_schedule *)schedule)->process;

    growth_probes_set(process, true);
    window_learn_fixed_cost(process);
    window_open(schedule->windows, process);
    return true;
}

static void postpone(struct schedule *schedule, bool has_closed)
{
    struct traced_process *process = ((struct own_schedule *)schedule)->process;
    double capacity = overhead_load(process).capacity;

    schedule->due_ns = overhead_accounted_ns(process) +
                       budget_pause(schedule->budget, capacity, &process->context->random);
    if (has_closed && links_obstacle(process, LINKS_HEAP))
        schedule->due_ns = MAX(schedule->due_ns, links_retry_ns(process));
}

static const struct window_policy policy = {account, open_window, postpone};

/* On average half of the first window is paid for ahead, so that a short run keeps the budget. */
static uint64_t first_due_ns(struct traced_process *process)
{
    double paid_in_ns = (double)window_allowance(process) / overhead_budget(process)->share;

    return process->mode_began_ns + (uint64_t)(paid_in_ns / 2);
}

struct schedule *per_process_schedule(struct windows *windows, struct traced_process *process)
{
    if (!process->schedule) {
        process->schedule = memory_new(1, sizeof(*process->schedule));
        process->schedule->schedule =
            (struct schedule){&policy, windows, overhead_budget(process), first_due_ns(process)};
        process->schedule->process = process;
    }
    return &process->schedule->schedule;
}

void per_process_restart(struct windows *windows, struct traced_process *process)
{
    window_restart(process);
    per_process_schedule(windows, process)->due_ns = first_due_ns(process);
    process->schedule->work_at_alarm_ns = process->totals.work_ns;
}

static void explain_long_pause(struct traced_process *process)
{
    const struct process_state *state = process->state;
    const char *cause = "memtrace's own work on it";

    if (process->schedule->told_of_pause || links_obstacle(process, LINKS_HEAP) ||
        overhead_accounted_ns(process) < window_covered_until_ns(process) + LONG_PAUSE_NS)
        return;
    if (2 * state->descendants_ns > process->totals.cost_ns)
        cause = "what its forked children have lost";
    else if (2 * state->spent_ns > process->totals.cost_ns)
        cause = "what the probes have cost it so far";
    else if (process->totals.windows && !process_uses_multi_links(process))
        cause = "the slow removal of probes without multi links";
    notice("process %d has had no window for %llu s, since %s uses up the budget; raise --budget "
           "for a result sooner",
           process->target.pid, LONG_PAUSE_NS / NS_PER_S, cause);
    process->schedule->told_of_pause = true;
}

void per_process_finish_step(struct schedule *schedule, bool was_idle)
{
    struct own_schedule *own = (struct own_schedule *)schedule;

    if (was_idle && own->process->state->alarm_ns == UINT64_MAX)
        watch_growth_cost(own, true);
    if (!own->process->window_is_open)
        explain_long_pause(own->process);
}
