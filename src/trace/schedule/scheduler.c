#include "trace/schedule/scheduler.h"

#include "trace/attach/modes.h"
#include "trace/processes/mappings.h"
#include "trace/schedule/auto_mode.h"
#include "trace/schedule/policy.h"

#include <stdlib.h>

int scheduler_prepare(struct scheduler *scheduler, struct event_reader *events, struct error *error)
{
    scheduler->windows.events = events;
    array_each (process, &events->processes->list) {
        mappings_publish(*process);

        int result = auto_mode_prepare(*process, error);
        if (result)
            return result;
    }
    /* A slow detach is over before the windows begin, which need not pay for it. */
    array_each (process, &events->processes->list)
        guard_is_detaching(events->context->guard,
                           heap_mode_has((*process)->mode, MODE_USES_WINDOWS));
    return 0;
}

void scheduler_start(struct scheduler *scheduler)
{
    struct windows *windows = &scheduler->windows;
    const struct trace_context *context = windows->events->context;

    if (heap_mode_has(context->options.heap, MODE_TRACES_HEAP))
        scheduler->policy = context->options.sampling.whole_machine ? round_robin_new(windows)
                                                                    : per_process_new(windows);
    array_each (process, &windows->events->processes->list)
        mode_start(*process, context->start_ns);
}

uint64_t scheduler_tick(struct scheduler *scheduler)
{
    return scheduler->policy ? scheduler->policy->tick(scheduler->policy) : UINT64_MAX;
}

void scheduler_before_cut(struct scheduler *scheduler)
{
    if (scheduler->policy)
        scheduler->policy->before_cut(scheduler->policy);
}

void scheduler_after_cut(struct scheduler *scheduler)
{
    if (scheduler->policy && scheduler->policy->after_cut)
        scheduler->policy->after_cut(scheduler->policy);
}

void scheduler_note_exit(struct scheduler *scheduler, struct traced_process *process)
{
    if (process->window.is_open)
        window_close(&scheduler->windows, process);
}

void scheduler_free(struct scheduler *scheduler)
{
    free(scheduler->policy);
}
