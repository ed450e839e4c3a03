/* Sends a stack to user space: its frames, or copies of its pages if the walk is unfinished. */
#pragma once

#include "bpf/processes.h"
#include "bpf/scratch.h"

/* How much of a stack is handed to user space: the pages that are copied, with a nearly empty ring
 * and without, and how far past untouched pages (a large frame) the search goes. */
#define COPY_PAGES 128
#define COPY_PAGES_WHEN_BUSY 8
#define COPY_SPAN_PAGES 2048

struct page_copier {
    struct scratch *scratch;
    __u64 next;
    __u64 end; /* 0 when the stack's extent is unknown */
    __u64 pages_left;
};

static long copy_page(__u32 step, struct page_copier *copy)
{
    struct scratch *scratch = copy->scratch;
    __u64 address = copy->next;

    if (!copy->pages_left || (copy->end && address > copy->end))
        return 1;
    copy->next += MIN_PAGE_SIZE;
    if (bpf_probe_read_user(&scratch->word, sizeof(scratch->word), (void *)address))
        return loop_continues_if(copy->end || !step);

    struct stack_page_event *event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);
    if (!event)
        return 1;
    event_begin(&event->header, scratch, EVENT_STACK_PAGE);
    event->id = scratch->stack.id;
    event->address = address;
    if (bpf_probe_read_user(event->words, MIN_PAGE_SIZE, (void *)address))
        bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    copy->pages_left--;
    return 0;
}

/* The main thread's stack ends at its first frame, and another thread's at its control block. */
__noinline int send_stack_pages(struct scratch *scratch, __u64 sp)
{
    if (!scratch)
        return 0;

    __u64 control_block = thread_pointer(bpf_get_current_task_btf());
    __u64 span = (__u64)COPY_SPAN_PAGES * MIN_PAGE_SIZE;
    __u64 backlog = ring_backlog();
    struct page_copier copy = {.scratch = scratch, .next = min_page_start(sp - RED_ZONE_BYTES)};

    if (scratch->stack.walk.stack_start - sp < span)
        copy.end = scratch->stack.walk.stack_start;
    else if (control_block - sp < span)
        copy.end = control_block;

    /* The last quarter of the ring is kept for finished stacks and counts. */
    if (backlog < settings.ring_size / 4)
        copy.pages_left = copy.end ? COPY_PAGES : COPY_PAGES / 4;
    else if (backlog < settings.ring_size / 4ULL * 3)
        copy.pages_left = COPY_PAGES_WHEN_BUSY;
    else
        scratch->losses[LOSS_STACKS]++;
    bpf_loop(COPY_SPAN_PAGES, copy_page, &copy, 0);
    return 0;
}

/* A walk that has stopped on the signal stack has not learnt where the thread was interrupted. That
 * is most likely near the end of its own stack. */
__noinline int send_interrupted_stack(struct scratch *scratch)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!scratch ||
        scratch->stack.walk.registers[REGISTER_SP] - task->sas_ss_sp >= task->sas_ss_size)
        return 0;

    /* Linux 6.12 and earlier refuse one load from either of two kinds of memory. */
    __u64 control_block = thread_pointer(task);
    barrier_var(control_block);

    __u64 end = task->pid == task->tgid ? scratch->stack.walk.stack_start : control_block;
    return send_stack_pages(scratch, end - (COPY_PAGES / 2) * MIN_PAGE_SIZE);
}

__noinline int send_stack(struct scratch *scratch, __u64 wake)
{
    if (!scratch)
        return false;

    __u64 depth = scratch->stack.walk.depth;
    barrier_var(depth);
    if (depth > MAX_FRAMES)
        return false;
    event_begin(&scratch->stack.header, scratch, EVENT_STACK);
    if (!bpf_ringbuf_output(&events, &scratch->stack,
                            __builtin_offsetof(struct stack_event, walk.frames) + depth * 8, wake))
        return true;
    scratch->losses[LOSS_STACKS]++;
    scratch->stack.id = scratch->process;
    return false;
}

/* Sends a finished stack unless user space has it already. */
__noinline int send_stack_once(struct scratch *scratch)
{
    if (!scratch)
        return 0;

    __u64 id = scratch->stack.id;
    __u32 position = id % SENT_SETS;
    struct sent_set *set = bpf_map_lookup_elem(&sent_stacks, &position);
    if (!set)
        return 0;

    __u64 way = scratch->runs;
    for (__u64 i = 0; i < SENT_WAYS; i++) {
        if (set->stacks[i] == id)
            return 0;
        if (!set->stacks[i])
            way = i;
    }
    barrier_var(way);
    if (send_stack(scratch, wakeup_flags()))
        set->stacks[way % SENT_WAYS] = id;
    return 0;
}
