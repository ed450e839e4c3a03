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

/* Whether user space has a stack or a code object already. */
__noinline int was_sent(__u64 id)
{
    __u32 position = id & (settings.sent_sets - 1);
    const struct sent_set *set = bpf_map_lookup_elem(&sent_stacks, &position);

    for (int i = 0; set && i < SENT_WAYS; i++) {
        if (set->stacks[i] == id)
            return true;
    }
    return false;
}

/* `way` is any number, and chooses what is replaced in a full set. */
__noinline int note_sent(__u64 id, __u64 way)
{
    __u32 position = id & (settings.sent_sets - 1);
    struct sent_set *set = bpf_map_lookup_elem(&sent_stacks, &position);
    if (!set)
        return 0;

    for (__u64 i = 0; i < SENT_WAYS; i++) {
        if (!set->stacks[i])
            way = i;
    }
    barrier_var(way);
    set->stacks[way % SENT_WAYS] = id;
    return 0;
}

struct memory_copier {
    struct scratch *scratch;
    __u64 id;
    __u64 next;
    __u64 end;
};

/* User space looks for a piece that is not resident in the runtime's file. */
static long copy_piece(__u32 step UNUSED, struct memory_copier *copy)
{
    struct memory_event *event =
        copy->next < copy->end ? bpf_ringbuf_reserve(&events, sizeof(*event), 0) : NULL;
    if (!event)
        return 1;

    event_begin(&event->piece.header, copy->scratch, EVENT_MEMORY);
    event->piece.id = copy->id;
    event->piece.address = copy->next;
    if (bpf_probe_read_user(event->bytes, MEMORY_PIECE_BYTES, (void *)copy->next))
        bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    copy->next += MEMORY_PIECE_BYTES;
    return 0;
}

/* Sends memory for a code object. Returns false if the ring is too full. */
__noinline int send_memory(struct scratch *scratch, __u64 id, __u64 address, __u64 size)
{
    struct memory_copier copy = {
        .id = id, .next = address & -MEMORY_PIECE_BYTES, .end = address + size};

    if (!scratch || ring_backlog() > settings.ring_size / 4ULL * 3)
        return false;
    copy.scratch = scratch;
    bpf_loop(size / MEMORY_PIECE_BYTES + 2, copy_piece, &copy, 0);
    return copy.next >= copy.end;
}

__noinline int send_code(struct scratch *scratch, __u64 id, __u64 address)
{
    struct code_event event = {.id = id, .address = address};

    if (!scratch)
        return false;
    event_begin(&event.header, scratch, EVENT_CODE);
    return !bpf_ringbuf_output(&events, &event, sizeof(event), BPF_RB_NO_WAKEUP);
}
