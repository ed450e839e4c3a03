#include "trace/schedule/scheduler.h"

#include "trace/attach/links.h"
#include "trace/attach/modes.h"
#include "trace/attach/overhead.h"
#include "trace/processes/mappings.h"
#include "trace/schedule/auto_mode.h"
#include "trace/schedule/bursts.h"
#include "trace/schedule/mallctl_limit.h"
#include "trace/schedule/per_process.h"
#include "trace/schedule/round_robin.h"

#include <stdlib.h>
#include <sys/param.h>

struct scheduler {
    struct trace_context *context;
    struct process_table *processes;
    struct windows windows;
    struct schedule *round_robin; /* NULL if each process has a schedule of its own */
};

/* One step of a schedule: closes its window if that is over, or opens the next if that is due and
 * the budget has room for `allowance_ns`. `process` had its latest window, and may be NULL. Returns
 * whether a window was open or due. */
static bool step(struct schedule *schedule, struct traced_process *process, uint64_t now,
                 uint64_t allowance_ns, bool must_close)
{
    bool was_open = process && process->window_is_open;
    bool closes = was_open && (must_close || window_tick(process, now));
    bool is_due = !was_open && !must_close && now >= schedule->due_ns;

    schedule->policy->account(schedule, closes,
                              closes ? window_close(schedule->windows, process) : 0);

    /* A slow detach goes on costing after the pause was chosen. */
    bool may_open = is_due && !(process && overhead_detach_due_ns(process)) &&
                    !budget_is_overdrawn(schedule->budget, allowance_ns);
    bool has_opened = may_open && schedule->policy->open(schedule);
    if (closes || (is_due && !has_opened))
        schedule->policy->postpone(schedule, closes);
    return was_open || is_due;
}

/* No process has been drawn yet, so the debt is held against the least allowance. */
static uint64_t step_round_robin(struct schedule *schedule, bool must_close)
{
    uint64_t now = clock_now_ns();

    step(schedule, round_robin_begin_step(schedule, now), now, budget_window_allowance(0, 1),
         must_close);
    return round_robin_next_step(schedule);
}

static uint64_t tick_process(struct scheduler *scheduler, struct traced_process *process)
{
    if (heap_mode_has(scheduler->context->options.heap, MODE_KEEPS_BUDGET))
        mallctl_limit_tick(process);
    auto_mode_tick(process);
    if (!heap_mode_has(process->mode, MODE_USES_WINDOWS))
        return window_check_survivors(&scheduler->windows, process, clock_now_ns());

    struct schedule *schedule = per_process_schedule(&scheduler->windows, process);
    bool was_idle = !step(schedule, process, clock_now_ns(), window_allowance(process), false);
    per_process_finish_step(schedule, was_idle);
    if (overhead_detach_due_ns(process))
        return overhead_detach_due_ns(process);
    return process->window_is_open ? window_due_ns(process) : schedule->due_ns;
}

uint64_t scheduler_tick(struct scheduler *scheduler)
{
    uint64_t next = UINT64_MAX;

    if (!heap_mode_has(scheduler->context->options.heap, MODE_TRACES_HEAP))
        return next;
    if (scheduler->round_robin)
        return step_round_robin(scheduler->round_robin, false);
    per_process_account_all(&scheduler->windows);
    for (size_t i = 0; i < scheduler->processes->list.count; i++) {
        struct traced_process *process = scheduler->processes->list.items[i];

        if (process->exited || !process->program || process->next_mode != process->mode)
            continue;

        uint64_t wanted = tick_process(scheduler, process), burst = bursts_tick(process);
        next = MIN(next, MIN(wanted, burst));
    }
    return next;
}

void scheduler_before_cut(struct scheduler *scheduler)
{
    struct windows *windows = &scheduler->windows;

    if (!heap_mode_has(scheduler->context->options.heap, MODE_TRACES_HEAP))
        return;
    if (scheduler->round_robin) {
        step_round_robin(scheduler->round_robin, true);
        return;
    }
    for (size_t i = 0; i < scheduler->processes->list.count; i++) {
        struct traced_process *process = scheduler->processes->list.items[i];

        if (process->window_is_open)
            step(per_process_schedule(windows, process), process, clock_now_ns(), 0, true);
        if (!heap_mode_has(process->next_mode, MODE_TRACES_HEAP))
            links_remove(process, LINKS_HEAP);
    }
    /* With many processes, some window is open at all other times. */
    array_each (process, &scheduler->processes->list) {
        if (!(*process)->exited)
            window_check_survivors(windows, *process, clock_now_ns());
    }
    per_process_account_all(windows);
}

void scheduler_finish_switch(struct scheduler *scheduler, struct traced_process *process)
{
    auto_mode_finish_switch(process);
    per_process_restart(&scheduler->windows, process);
}

void scheduler_note_exit(struct scheduler *scheduler, struct traced_process *process)
{
    if (process->window_is_open)
        window_close(&scheduler->windows, process);
}

uint64_t scheduler_open_since_ns(const struct scheduler *scheduler)
{
    return scheduler->windows.open ? scheduler->windows.opened_ns : 0;
}

struct scheduler *scheduler_new(struct event_reader *events)
{
    struct scheduler scheduler = {events->context, events->processes, {.events = events}, NULL};

    return memory_copy(&scheduler, sizeof(scheduler));
}

int scheduler_prepare(struct scheduler *scheduler, struct error *error)
{
    struct guard *guard = scheduler->context->guard;

    array_each (process, &scheduler->processes->list) {
        mappings_publish(*process);

        int result = auto_mode_prepare(*process, error);
        if (result)
            return result;
    }
    /* A slow detach is over before the windows begin, which need not pay for it. */
    array_each (process, &scheduler->processes->list)
        guard_is_detaching(guard, heap_mode_has((*process)->mode, MODE_USES_WINDOWS));
    scheduler->windows.paid_cpu_ns = guard_cpu_ns(guard);
    return 0;
}

void scheduler_start(struct scheduler *scheduler)
{
    array_each (process, &scheduler->processes->list)
        mode_start(*process, scheduler->context->start_ns);
    if (scheduler->context->options.sampling.whole_machine)
        scheduler->round_robin = round_robin_new(&scheduler->windows);
}

void scheduler_free_process(struct traced_process *process)
{
    bursts_free(process);
    free(process->mallctl_limit);
    free(process->auto_mode);
    free(process->schedule);
    free(process->window);
}

void scheduler_free(struct scheduler *scheduler)
{
    free(scheduler->round_robin);
    free(scheduler);
}
