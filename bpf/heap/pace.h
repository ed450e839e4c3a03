/* Times a thread between its hits in a window, which shows how fast it would go without them. */
#pragma once

#include "bpf/overhead.h"

/* The median of the traps moves by this power of two of itself at each call. */
#define MEDIAN_STEP_SHIFT 7

static __always_inline void follow_trap_time(struct pace_state *pace, __u64 gap)
{
    __u64 median = pace->trap_ns, step = (median >> MEDIAN_STEP_SHIFT) + 1;

    /* Slow calls, such as a large calloc, must not pass for traps. */
    if (gap < 3 * control.trap_ns[TRAP_EMULATED])
        pace->trap_ns = gap > median ? median + step : median - step;
}

static __always_inline void count_gap(struct pace_state *pace, const struct thread_pace *thread,
                                      __u64 gap, bool ends_call)
{
    __u64 trap = pace->trap_ns;

    if (thread->was_stepped) {
        trap += hit_cost(true) - hit_cost(false);
        __sync_fetch_and_add(&pace->counts.stepped_gaps, 1);
    } else if (ends_call) {
        follow_trap_time(pace, gap);
    }
    __sync_fetch_and_add(&pace->counts.gaps, 1);
    __sync_fetch_and_add(&pace->counts.own_ns, gap - trap);
}

static __always_inline void begin_window(struct pace_state *pace, struct thread_pace *thread,
                                         const struct task_struct *task)
{
    __u64 place = (__u32)task->pid % PACE_THREADS;

    barrier_var(place);
    if (place < PACE_THREADS && !pace->thread_pointers[place])
        pace->thread_pointers[place] = thread_pointer(task);
    if (!pace->trap_ns)
        pace->trap_ns = hit_cost(false);
    thread->burst_hits = thread->bytes = 0;
}

static __always_inline void end_burst(struct pace_counts *counts, struct thread_pace *thread,
                                      __u64 gap, __u64 sleeps)
{
    __sync_fetch_and_add(&counts->slept_ns, gap);
    if (!thread->missed_start) {
        __sync_fetch_and_add(&counts->bursts, sleeps);
        __sync_fetch_and_add(&counts->burst_hits, thread->burst_hits);
    }
    thread->burst_hits = thread->missed_start = 0;
}

static __always_inline __u64 run_delay(const struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

/* At the start of a hit. A gap in which the thread was only preempted tells nothing. */
__noinline int pace_arrive(__u32 slot, struct thread *thread, __u32 ends_call)
{
    struct process_state *process = process_at(slot);
    if (!process || !thread)
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    struct pace_state *pace = &process->pace;
    struct thread_pace *own = &thread->pace;
    __u64 gap = bpf_ktime_get_ns() - own->left_ns;
    __u64 sleeps = task->nvcsw - own->sleeps, cpu_ns = task->se.sum_exec_runtime - own->cpu_ns;
    __u64 waited_ns = run_delay(task) - own->waited_ns;

    if (own->left_ns && waited_ns)
        __sync_fetch_and_add(&pace->counts.waited_ns, waited_ns);
    if (own->cpu_ns && (sleeps || cpu_ns)) {
        __sync_fetch_and_add(&pace->counts.sleeps, sleeps);
        __sync_fetch_and_add(&pace->counts.cpu_ns, cpu_ns);
    }
    if (!own->left_ns)
        begin_window(pace, own, task);
    else if (sleeps)
        end_burst(&pace->counts, own, gap > waited_ns ? gap - waited_ns : 1, sleeps);
    else if (task->nivcsw == own->preemptions)
        count_gap(pace, own, gap, ends_call);
    __sync_fetch_and_add(&pace->counts.work.hits, 1);
    if (own->bytes)
        __sync_fetch_and_add(&pace->counts.work.bytes, own->bytes);
    own->bytes = 0;
    own->burst_hits++;
    own->sleeps += sleeps;
    own->cpu_ns += cpu_ns;
    own->waited_ns += waited_ns;
    own->preemptions = task->nivcsw;
    return 0;
}

static __always_inline void pace_leave(struct thread *thread, bool stepped)
{
    thread->pace.was_stepped = stepped;
    thread->pace.left_ns = bpf_ktime_get_ns();
}
