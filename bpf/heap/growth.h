/* Finds large blocks where the heap grows, without a probe on malloc. Runs of first touches are
 * only a guess at a block, for a trace that takes no scans. */
#pragma once

#include "bpf/unwind/stack_id.h"

#define RUN_STEP_BYTES touch_step_bytes(PAGE_SIZE)
/* Filling one block touches its pages back to back. Small blocks that push the heap's end along
 * touch them in order too, but would have to leak 40 MB a second to be this quick. */
#define RUN_STEP_NS (RUN_STEP_BYTES / 1024 * 25000)

static __always_inline __u32 heap_stack_flags(bool in_library)
{
    return (in_library ? STACK_IN_LIBRARY : 0) | (settings.heap_by_thread ? STACK_BY_THREAD : 0);
}

/* Sends `scratch->address` and `scratch->block.actual`, at the stack just identified. */
__noinline int send_growth(struct scratch *scratch, __u32 type, __u64 time)
{
    if (!scratch)
        return 0;

    struct growth_event event = {
        .address = scratch->address,
        .size = scratch->block.actual,
        .stack = scratch->stack.id,
        .epoch = scratch->epoch,
    };
    event_begin(&event.header, scratch, type);
    if (time)
        event.header.time = time;
    bpf_ringbuf_output(&events, &event, sizeof(event), wakeup_flags());
    return 0;
}

static __always_inline void on_first_touch(struct scratch *scratch, struct touch_run *run,
                                           __u64 address)
{
    __u64 now = bpf_ktime_get_ns(), page = page_start(address);
    __u64 step = page - run->last;

    /* One slow step is forgiven for each quick one before it, since the thread may be preempted. */
    __u64 allowed = RUN_STEP_NS * ((page - run->start) / RUN_STEP_BYTES);
    if (!step || step > 2 * RUN_STEP_BYTES || now - run->last_time > allowed)
        *run = (struct touch_run){.start = page, .start_time = now};
    run->last = page;
    run->last_time = now;

    __u64 size = page - run->start + RUN_STEP_BYTES;
    if (size < LARGE_BLOCK_BYTES)
        return;
    if (!run->stack) {
        walk_load_registers(&scratch->stack.walk,
                            (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
        identify_stack(scratch, heap_stack_flags(true));
        run->stack = scratch->stack.id;
    }
    scratch->stack.id = run->stack;
    scratch->address = run->start;
    scratch->block.actual = size;
    send_growth(scratch, EVENT_TOUCHED, run->start_time);
}
