/* Keeps count of what the probes cost a process, and wakes user space at a set amount. */
#ifndef MEMTRACE_COST_H
#define MEMTRACE_COST_H

#include "thread.h"

/* Reading the clock is a cost too, so one run in this many is timed. */
#define TIMED_RUN_SHIFT 3
/* A run that took longer was preempted. */
#define LONGEST_RUN_TRAPS 32
/* A thread adds to the shared sum about this often. */
#define BILLING_STEP_NS 16000

/* The time, or 0 if this run is not timed. The hash keeps out of step with a target's rhythm. */
static __always_inline __u64 stopwatch_start(const struct workspace *space)
{
    return space->runs * 0x9e3779b97f4a7c15ULL >> (64 - TIMED_RUN_SHIFT) ? 0 : bpf_ktime_get_ns();
}

static __always_inline __u64 hit_cost(bool stepped)
{
    return stepped ? control.trap_ns[TRAP_STEPPED] : control.trap_ns[TRAP_EMULATED];
}

__noinline int bill(struct workspace *space, struct thread *thread, __u64 trap_ns, __u64 began)
{
    struct process_state *process = space && thread ? process_at(space->slot) : NULL;
    if (!process)
        return 0;

    __u64 run_ns = began ? bpf_ktime_get_ns() - began : 0;
    __u64 longest_ns = LONGEST_RUN_TRAPS * control.trap_ns[TRAP_EMULATED];
    __u64 cost = thread->unbilled_ns + trap_ns +
                 ((run_ns < longest_ns ? run_ns : longest_ns) << TIMED_RUN_SHIFT);
    thread->unbilled_ns = cost < BILLING_STEP_NS ? cost : 0;
    if (cost < BILLING_STEP_NS)
        return 0;

    __u64 spent = __sync_fetch_and_add(&process->spent_ns, cost) + cost;
    __u64 alarm = FRESH(process->alarm_ns), watch = FRESH(process->watch_ns);
    if (spent >= watch && __sync_val_compare_and_swap(&process->watch_ns, watch, ~0ULL) == watch) {
        process->watch_began = bpf_ktime_get_ns();
        __sync_val_compare_and_swap(&process->heap, HEAP_STATE_WINDOW, HEAP_STATE_WATCH);
    }
    if (spent >= alarm && __sync_val_compare_and_swap(&process->alarm_ns, alarm, ~0ULL) == alarm) {
        struct event_header event;

        /* If the ring is full, user space is awake anyway. */
        event_begin(&event, space, EVENT_ALARM);
        bpf_ringbuf_output(&events, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
    }
    return 0;
}

#endif
