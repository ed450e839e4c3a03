#include "trace/attach/watchpoints.h"

#include "process/proc.h"
#include "trace/kernel/watchpoints.h"

#include <errno.h>

struct object_watch *watchpoints_of(const struct traced_process *process)
{
    uint32_t number = process->watchpoints.number;

    return number ? &process->context->kernel.control->object_watches[number - 1] : NULL;
}

/* The guard can switch them off while we are stopped. */
static int open_for_thread(struct traced_process *process, pid_t thread)
{
    struct watchpoints *own = &process->watchpoints;
    int result = 0;

    for (struct descriptors *events = own->events; !result && events < own->events + WATCHED_WORDS;
         events++) {
        result = watchpoint_open(&process->context->kernel, thread, events);
        if (!result)
            result = guard_hold_watchpoint(process->context->guard,
                                           (struct link_group){own->group, process->slot, false},
                                           thread, events->list.items[events->list.count - 1]);
    }
    return result == -ESRCH ? 0 : result;
}

int watchpoints_attach(struct traced_process *process)
{
    struct trace_context *context = process->context;
    struct object_watch *watches = context->kernel.control->object_watches;
    struct watchpoints *own = &process->watchpoints;
    struct pids threads = {0};
    uint32_t index = 0;
    int result = 0;

    while (index < WATCHED_PROCESSES && watches[index].is_taken)
        index++;
    if (index == WATCHED_PROCESSES)
        return -EAGAIN;
    context->watch_trap_ns = context->watch_trap_ns ?: watchpoint_time_trap();
    if (!context->watch_trap_ns)
        return -ENOTSUP;
    watches[index] = (struct object_watch){.trap_ns = context->watch_trap_ns, .is_taken = true};
    own->number = index + 1;
    __atomic_store_n(&process->state->object_watch, own->number, __ATOMIC_RELEASE);
    process->state->has_lost_watchpoints = false;
    own->group = guard_new_group(context->guard);
    proc_threads(process->target.pid, &threads);
    array_each (thread, &threads.list)
        result = result ?: open_for_thread(process, *thread);
    array_free(&threads.list);
    if (result)
        watchpoints_detach(process);
    return result;
}

void watchpoints_detach(struct traced_process *process)
{
    struct watchpoints *own = &process->watchpoints;

    if (!own->number)
        return;
    for (int i = 0; i < WATCHED_WORDS; i++)
        descriptors_close(&own->events[i]);
    guard_detach(process->context->guard, own->group);
    watchpoints_of(process)->is_taken = false;
    process->state->object_watch = own->number = 0;
}
