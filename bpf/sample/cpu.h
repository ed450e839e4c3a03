/* Where threads run, and where they wait. */
#pragma once

#include "bpf/sample/sample.h"

#define MAX_KERNEL_FRAMES 127

/* A sample stands for one period, or for the time since the thread's previous one if that is less:
 * a cycle counter starts at too high a rate, and a thread can have inherited a second sampler. */
__noinline int sample_weight(struct scratch *scratch)
{
    __u32 id = scratch ? scratch->thread : 0;
    bool exiting = bpf_get_current_task_btf()->flags & PF_EXITING;
    struct thread *thread = exiting ? NULL : find_or_insert(&threads, &id, &new_thread);
    __u64 now = bpf_ktime_get_ns(), period = settings.cpu_period_ns;

    if (!thread)
        return (int)period;

    const struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    __u64 since = now - thread->sampled_ns;
    if (process && process->burst_factor && since < period)
        since *= process->burst_factor;
    thread->sampled_ns = now;
    return (int)(since < period - period / 4 ? since : period);
}

static __always_inline void on_cpu_sample(struct scratch *scratch,
                                          struct bpf_perf_event_data *sample)
{
    struct walk *walk = &scratch->stack.walk;
    __u32 flags = load_user_position(scratch);
    long bytes = bpf_get_stack(sample, walk->frames, MAX_KERNEL_FRAMES * 8, 0);

    walk->depth = bytes > 0 ? (__u64)bytes / 8 : 0;
    if (walk->depth && walk->interrupted && is_past_breakpoint(walk))
        walk->ip -= sizeof(code_unit);

    __u32 id = scratch->thread;
    struct thread *thread = bpf_map_lookup_elem(&threads, &id);
    if (settings.has_scopes && thread)
        assume_open(scratch, thread->open_calls);
    identify_stack(scratch, flags);
    count_sample(scratch, METRIC_CPU, scratch->stack.id, (__u32)sample_weight(scratch));
}

/* Counts the time that a thread has been off the CPU, and sets where the next count starts. */
__noinline int count_time_off(struct scratch *scratch, struct thread *thread, __u64 next)
{
    __u64 since = thread ? READ_ONCE(thread->off_cpu_since) : 0;

    if (!since || __sync_val_compare_and_swap(&thread->off_cpu_since, since, next) != since)
        return 0;

    const struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    __u64 until = next ? next : bpf_ktime_get_ns();
    if (process && since < process->resumed_ns)
        since = process->resumed_ns;
    return until > since
               ? count_sample(scratch, METRIC_OFF_CPU, thread->off_cpu_stack, until - since)
               : 0;
}

static __always_inline void on_leaving_cpu(struct scratch *scratch)
{
    __u32 id = scratch->thread;
    struct thread *thread = find_or_insert(&threads, &id, &new_thread);

    if (!thread)
        return;
    if (settings.has_scopes)
        assume_open(scratch, thread->open_calls);
    identify_stack(scratch, load_user_position(scratch));
    thread->off_cpu_stack = scratch->stack.id;
    STORE_RELEASE(thread->off_cpu_since, bpf_ktime_get_ns());
}

/* For a thread that has not run since tracing began. */
static __always_inline void note_sleeper(struct scratch *scratch, struct task_struct *task,
                                         struct thread *thread)
{
    struct walk *walk = &scratch->stack.walk;

    walk_load_registers(walk, (void *)bpf_task_pt_regs(task));
    walk->stack_start = task->mm->start_stack;
    walk->by_frame_pointer = false;
    walk->first_native = walk->next_entry = 0;
    walk->ending = WALK_UNFINISHED;
    note_thread(scratch, task);
    scratch->stack.flags = STACK_BY_THREAD | STACK_OF_SLEEPER;
    scratch->stack.thread_handle = thread_handle(task);
    scratch->stack.trampoline = scratch->stack.scope = 0;
    scratch->stack.id = provisional_id(scratch);
    send_stack(scratch, BPF_RB_FORCE_WAKEUP);
    thread->off_cpu_stack = scratch->stack.id;
    STORE_RELEASE(thread->off_cpu_since, bpf_ktime_get_ns());
}
