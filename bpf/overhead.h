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

/* Windows time their own traps, which follows the machine's speed and the process's caches. */
static __always_inline __u64 hit_cost_in(const struct process_state *process, bool stepped)
{
    __u64 timed = process->thread_allowance_ns ? process->pace.trap_ns : 0;

    return timed ? timed + hit_cost(stepped) - hit_cost(false) : hit_cost(stepped);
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

/* A thread that has used its own allowance ends a window as the sum of all threads would. Returns
 * whether the limit has been reached. */
__noinline int count_overhead(__u32 slot, __u64 cost, __u64 thread_ns)
{
    struct process_state *process = process_at(slot);
    if (!process)
        return 0;

    __u64 spent = __sync_fetch_and_add(&process->spent_ns, cost) + cost;

    __u64 allowed = READ_ONCE(process->thread_allowance_ns);
    __u64 past_any = allowed ? ~0ULL - 1 : spent;
    if (reaches(&process->watch_ns, thread_ns > recording_part(allowed) ? past_any : spent)) {
        process->spent_at_watch_ns = spent;
        process->watch_began = bpf_ktime_get_ns();
        process->pace.at_watch = process->pace.counts.work;
        __sync_val_compare_and_swap(&process->heap, HEAP_STATE_WINDOW, HEAP_STATE_WATCH);
    }
    if (reaches(&process->alarm_ns, thread_ns > allowed ? past_any : spent)) {
        process->spent_at_alarm_ns = spent;
        process->last_cpu = bpf_get_smp_processor_id() + 1;
        send_alarm(slot, process);
    }
    return reaches(&process->limit_ns, spent);
}

/* Apart from the previous one, since Linux 6.1 allows a chain of calls only 512 bytes of stack. */
__noinline int report_over_limit(__u32 slot)
{
    struct process_state *process = process_at(slot);

    if (process && !notify_guard(&(struct guard_event){.type = GUARD_OVER_LIMIT, .slot = slot}))
        process->limit_ns = process->spent_ns;
    return 0;
}

static __always_inline int add_thread_overhead(__u32 slot, __u64 cost, __u64 thread_ns)
{
    return count_overhead(slot, cost, thread_ns) ? report_over_limit(slot) : 0;
}

static __always_inline int add_overhead(__u32 slot, __u64 cost)
{
    return add_thread_overhead(slot, cost, 0);
}

/* The sampler has a part of the budget to itself. */
__noinline int account_sample(__u32 slot, __u64 began)
{
    struct process_state *process = process_at(slot);
    if (!process)
        return 0;

    process->last_cpu = bpf_get_smp_processor_id() + 1;
    __sync_fetch_and_add(&process->sampler_ns, control.interrupt_ns + bpf_ktime_get_ns() - began);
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
    if (cost < ACCOUNTING_STEP_NS)
        return 0;
    if (scratch->heap != HEAP_STATE_OFF)
        thread->window_ns += cost;
    return add_thread_overhead(scratch->slot, cost, thread->window_ns);
}
