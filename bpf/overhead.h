/* Keeps count of what the probes cost a process, and wakes user space at a set amount. */
#pragma once

#include "bpf/thread.h"

/* Reading the clock is a cost too, so one run in this many is timed. */
#define TIMED_RUN_SHIFT 3
/* A run that took longer was preempted. */
#define LONGEST_RUN_TRAPS 32
/* A thread adds to the shared sum about this often. */
#define ACCOUNTING_STEP_NS 16000

/* The time, or 0 if this run is not timed. The hash keeps out of step with a target's rhythm. */
static __always_inline __u64 start_timing(const struct scratch *scratch)
{
    return scratch->runs * 0x9e3779b97f4a7c15ULL >> (64 - TIMED_RUN_SHIFT) ? 0 : bpf_ktime_get_ns();
}

static __always_inline __u64 hit_cost(bool stepped)
{
    return stepped ? control.trap_ns[TRAP_STEPPED] : control.trap_ns[TRAP_EMULATED];
}

static __always_inline bool notify_guard(struct guard_event *event)
{
    return !bpf_ringbuf_output(&guard_events, event, sizeof(*event), BPF_RB_FORCE_WAKEUP);
}

/* True for one caller only: the threshold is all ones from then on. */
static __always_inline bool reaches(__u64 *threshold, __u64 value)
{
    __u64 set = READ_ONCE(*threshold);

    return value >= set && __sync_val_compare_and_swap(threshold, set, ~0ULL) == set;
}

static __always_inline void note_checked_site(struct process_state *process, __u64 address)
{
    __u64 place = address / MIN_PAGE_SIZE % CHECKED_SITES;

    barrier_var(place);
    if (place < CHECKED_SITES && !process->checked_sites[place])
        process->checked_sites[place] = address;
}

static __always_inline void count_hit(__u64 address)
{
    barrier_var(address);
    control.site_hits[address % MIN_PAGE_SIZE]++;
}

/* If the ring is full, user space is awake anyway. */
static __always_inline void send_alarm(__u32 slot, const struct process_state *process)
{
    struct event_header event = {EVENT_ALARM, slot, process->id, bpf_ktime_get_ns()};

    bpf_ringbuf_output(&events, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
}

__noinline int add_overhead(__u32 slot, __u64 cost)
{
    struct process_state *process = process_at(slot);
    if (!process)
        return 0;

    __u64 spent = __sync_fetch_and_add(&process->spent_ns, cost) + cost;
    if (reaches(&process->watch_ns, spent)) {
        process->watch_began = bpf_ktime_get_ns();
        process->pace.at_watch = process->pace.counts.work;
        __sync_val_compare_and_swap(&process->heap, HEAP_STATE_WINDOW, HEAP_STATE_WATCH);
    }
    if (reaches(&process->alarm_ns, spent))
        send_alarm(slot, process);
    if (reaches(&process->limit_ns, spent) &&
        !notify_guard(&(struct guard_event){.type = GUARD_OVER_LIMIT, .slot = slot}))
        process->limit_ns = spent;
    return 0;
}

__noinline int account_overhead(struct scratch *scratch, struct thread *thread, __u64 trap_ns,
                                __u64 began)
{
    if (!scratch || !thread)
        return 0;

    __u64 run_ns = began ? bpf_ktime_get_ns() - began : 0;
    __u64 longest_ns = LONGEST_RUN_TRAPS * control.trap_ns[TRAP_EMULATED];
    __u64 cost = thread->unaccounted_ns + trap_ns +
                 ((run_ns < longest_ns ? run_ns : longest_ns) << TIMED_RUN_SHIFT);
    thread->unaccounted_ns = cost < ACCOUNTING_STEP_NS ? cost : 0;
    return cost < ACCOUNTING_STEP_NS ? 0 : add_overhead(scratch->slot, cost);
}
