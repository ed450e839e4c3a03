/* Chooses the touches and mappings whose stacks are walked, and counts what the watch costs. */
#pragma once

#include "bpf/heap/growth.h"
#include "bpf/overhead.h"
#include "bpf/pages/marks.h"
#include "bpf/sample/sample.h"

/* In each slice of time, a site's first `calls_per_site` calls are all sampled. Then come as many
 * at one in two, at one in three, and so on. The same holds for all that the sites of a process let
 * through, with a multiple of that number. A busy site thus gets a few hundred samples a second,
 * and takes few from a quiet one. */
#define SITES_PER_PROCESS 4
#define SITES 1024
#define TIMED_ONE_IN 16

static struct call_count site_counts[SITES];

/* Returns how many calls this one stands for, or 0. Threads may race for the count, which changes
 * the chance and the weight alike. */
static __always_inline __u32 draw(struct call_count *calls, __u32 slice, __u32 step)
{
    if (calls->slice != slice)
        *calls = (struct call_count){slice, 0};

    __u32 period = calls->count++ / (step ?: 1) + 1;
    return bpf_get_prandom_u32() % period ? 0 : period;
}

/* A site is told without a walk, by where the thread stands and by where it would return to
 * from a leaf function, such as memset or mmap. */
__noinline int draw_weight(struct call_count *of_process)
{
    const struct pt_regs *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 sp = stack_pointer(registers), slice = bpf_jiffies64() / (settings.slice_jiffies ?: 1);
    __u64 site = walk_mix(walk_mix(walk_mix(0, instruction_pointer(registers)), sp),
                          leaf_return_address(registers));

    barrier_var(site);

    __u32 weight = draw(&site_counts[site % SITES], slice, settings.calls_per_site);
    if (!weight || !of_process)
        return 0;
    return (int)(weight * draw(of_process, slice, SITES_PER_PROCESS * settings.calls_per_site));
}

/* Sends the event with the thread's stack. It is inline, since calls may nest only eight deep. */
static __always_inline void send_sample(__u32 slot, const struct process_state *process, __u32 type,
                                        struct page_event *event)
{
    struct scratch *scratch = scratch_claim(slot, process);
    if (!scratch)
        return;

    if (!(load_user_position(scratch) & STACK_KERNEL_ONLY)) {
        /* The C library's clone has pushed nothing, and its rows end before its system call. */
        if (type == EVENT_THREAD_STARTED)
            walk_to_caller(&scratch->stack.walk);
        identify_stack(scratch, heap_stack_flags(true));
        event->stack = scratch->stack.id;
    }
    if (type != EVENT_THREAD_STARTED)
        change_marks(process->id, event->start, event->end,
                     type == EVENT_PAGE_TOUCHED ? MARK_TOUCHED : MARK_MAPPED);
    send_page_event(slot, type, event);
    scratch_release(scratch);
}

/* The time, or 0 if this run is not timed. */
static __always_inline __u64 start_page_timing(void)
{
    return bpf_get_prandom_u32() % TIMED_ONE_IN ? 0 : bpf_ktime_get_ns();
}

/* The kernel's own way to the program cannot be timed from here. It was measured as a share of the
 * time of a trap. */
#define FAULTS_PER_TRAP 8
#define HOOKS_PER_TRAP 32

enum page_run {
    RUN_FAULT,
    RUN_SAMPLED_FAULT,
    RUN_MAPPING,
};

/* A longer one was preempted. */
static __always_inline __u64 time_of_run(__u64 began)
{
    __u64 run_ns = bpf_ktime_get_ns() - began;
    __u64 longest_ns = LONGEST_RUN_TRAPS * control.trap_ns[TRAP_EMULATED];

    return run_ns < longest_ns ? run_ns : longest_ns;
}

__noinline int account_page_run(__u32 slot, __u64 began, __u32 kind)
{
    struct process_state *process = process_at(slot);
    if (!process)
        return 0;

    struct page_watch *watch = &process->pages;
    __u64 trap_ns = control.trap_ns[TRAP_EMULATED], run_ns = time_of_run(began);
    __u64 entry_ns = trap_ns / (kind == RUN_MAPPING ? HOOKS_PER_TRAP : FAULTS_PER_TRAP);
    __u64 cost = TIMED_ONE_IN * (entry_ns + run_ns);
    if (kind != RUN_SAMPLED_FAULT)
        __sync_fetch_and_add(kind == RUN_FAULT ? &watch->fault_ns : &watch->mapping_ns, cost);
    if (reaches(&watch->alarm_ns, watch->fault_ns + watch->mapping_ns))
        send_alarm(slot, process);
    return add_overhead(slot, cost);
}
