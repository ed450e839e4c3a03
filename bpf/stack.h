/* From registers to a stack id that user space knows. */
#pragma once

#include "open_calls.h"
#include "rules.h"

typedef struct scratch walk_context;
#include "walk.h"

#define STACK_BUFFER_BYTES (STACK_BUFFER_WORDS * 8ULL)
/* Saved registers lie just below the return address, which is read first. */
#define STACK_BUFFER_LOOK_BACK 64
#define PAGE_OF(address) ((address) & ~(MIN_PAGE_SIZE - 1ULL))

/* Copies the stack around `address`. One page at most, since a read fails whole if any part of it
 * is not resident. */
__noinline int fill_stack_buffer(struct scratch *scratch, __u64 address)
{
    if (!scratch || address & 7)
        return false;

    __u64 start = address - STACK_BUFFER_LOOK_BACK;
    if (address - PAGE_OF(address) < STACK_BUFFER_LOOK_BACK)
        start = PAGE_OF(address);
    __u64 size = PAGE_OF(address) + MIN_PAGE_SIZE - start;
    opaque(size);
    if (size > STACK_BUFFER_BYTES)
        size = STACK_BUFFER_BYTES;

    scratch->buffer_size = 0;
    if (bpf_probe_read_user(scratch->stack_buffer, size, (void *)start))
        return false;
    scratch->buffer_start = start;
    scratch->buffer_size = size;
    return true;
}

WALK_INLINE bool walk_read(struct scratch *scratch, __u64 address, __u64 *word)
{
    if (address - scratch->buffer_start >= scratch->buffer_size &&
        !fill_stack_buffer(scratch, address))
        return false;
    *word = scratch->stack_buffer[(address - scratch->buffer_start) / 8 % STACK_BUFFER_WORDS];
    return true;
}

WALK_INLINE enum walk_lookup walk_row(struct scratch *scratch, __u64 address,
                                      const struct unwind_row **row)
{
    *row = row_at(scratch, address);
    return *row ? WALK_FOUND : WALK_NOT_LOADED;
}

/* Notes the thread's innermost pending return probes, which are another tracer's. */
__noinline int note_hijacked_returns(struct scratch *scratch)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct return_instance *pending = BPF_CORE_READ(task, utask, return_instances);

    if (!scratch)
        return 0;
    scratch->stack.trampoline = current_trampoline();
    for (int i = 0; i < MAX_HIJACKED; i++) {
        scratch->stack.hijacked[i] = (struct hijacked_return){};
        if (!pending)
            continue;
        scratch->stack.hijacked[i].slot = BPF_CORE_READ(pending, stack);
        scratch->stack.hijacked[i].address = BPF_CORE_READ(pending, orig_ret_vaddr);
        pending = BPF_CORE_READ(pending, next);
    }
    return 0;
}

WALK_INLINE bool walk_real_return(struct scratch *scratch, __u64 slot, __u64 *address)
{
    note_hijacked_returns(scratch);
    return hijacked_return_find(&scratch->stack, slot, address);
}

__noinline int walk_one_frame(struct scratch *scratch)
{
    return scratch && walk_step(scratch, &scratch->stack.walk);
}

static long walk_loop(__u32 step UNUSED, struct scratch **scratch)
{
    if (settings.has_open_calls && (*scratch)->open_sp)
        check_open_call(*scratch);
    return loop_continues_if(walk_one_frame(*scratch));
}

/* How much of a stack is handed to user space: the pages that are copied, with a nearly empty ring
 * and without, and how far past untouched pages (a large frame) the search goes. */
#define COPY_PAGES 128
#define COPY_PAGES_WHEN_BUSY 8
#define COPY_SPAN_PAGES 2048
#define RED_ZONE 128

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

    __u64 control_block = bpf_get_current_task_btf()->thread.fsbase;
    __u64 span = (__u64)COPY_SPAN_PAGES * MIN_PAGE_SIZE;
    __u64 backlog = ring_backlog();
    struct page_copier copy = {.scratch = scratch, .next = PAGE_OF(sp - RED_ZONE)};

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
    __u64 control_block = task->thread.fsbase;
    opaque(control_block);

    __u64 end = task->pid == task->tgid ? scratch->stack.walk.stack_start : control_block;
    return send_stack_pages(scratch, end - (COPY_PAGES / 2) * MIN_PAGE_SIZE);
}

__noinline int send_stack(struct scratch *scratch, __u64 wake)
{
    if (!scratch)
        return false;

    __u64 depth = scratch->stack.walk.depth;
    opaque(depth);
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
    opaque(way);
    if (send_stack(scratch, wakeup_flags()))
        set->stacks[way % SENT_WAYS] = id;
    return 0;
}

static __always_inline void note_thread(struct scratch *scratch, struct task_struct *task)
{
    scratch->stack.thread = tid_of(task);
    bpf_core_read(scratch->stack.thread_name, sizeof(scratch->stack.thread_name), &task->comm);
}

/* An id that is used once, for a stack that user space is to finish. */
static __always_inline __u64 provisional_id(const struct scratch *scratch)
{
    return walk_mix(walk_mix(scratch->index + 1, 0), scratch->runs) | FIRST_STACK_ID;
}

static long hash_kernel_frame(__u32 index, struct scratch **scratch)
{
    struct walk *walk = &(*scratch)->stack.walk;

    walk->hash = walk_mix(walk->hash, walk->frames[index % MAX_FRAMES]);
    return 0;
}

/* Walks from the registers in `scratch->stack.walk` and leaves the stack's id in
 * `scratch->stack.id`.
 */
__noinline int identify_stack(struct scratch *scratch, __u32 flags)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    if (!process)
        return 0;

    struct mm_struct *mm = bpf_get_current_task_btf()->mm;
    __u64 code_pages = mm->exec_vm;
    if (process->code_pages != code_pages) {
        /* Code that is only added leaves the old rows right. Probes that stay see every library
         * go before another comes, since the dynamic loader allocates in between. */
        process->has_lost_code |= code_pages < process->code_pages;
        if (process->has_lost_code || scratch->heap != HEAP_STATE_COUNT)
            __sync_fetch_and_add(&process->changes, 1);
        process->code_pages = code_pages;
    }

    /* Read in the reverse of the order in which user space writes them. */
    bool up_to_date = FRESH(process->changes_seen) == FRESH(process->changes);
    __u64 salt = walk_mix((__u64)scratch->process << 32 | FRESH(process->layout), 0);
    struct walk *walk = &scratch->stack.walk;
    scratch->mappings = FRESH(process->mappings);
    scratch->cache_salt = salt;
    scratch->buffer_size = 0;
    walk->stack_start = mm->start_stack;
    walk->hash = salt + flags;
    scratch->stack.flags = flags;
    if (flags & STACK_BY_THREAD) {
        note_thread(scratch, bpf_get_current_task_btf());
        walk->hash =
            walk_mix(walk_mix(walk->hash, scratch->stack.thread), scratch->stack.thread_name[0]);
        walk->hash = walk_mix(walk->hash, scratch->stack.thread_name[1]);
    }

    __u32 kernel_depth = walk->depth;
    bpf_loop(kernel_depth, hash_kernel_frame, &scratch, 0);
    walk->by_frame_pointer = false;
    walk->ending = WALK_UNFINISHED;
    walk->signal_sp = 0;
    if (flags & STACK_KERNEL_ONLY) {
        walk->ip = walk->interrupted = 0;
        up_to_date = true;
    }
    if (!up_to_date)
        __builtin_memcpy(scratch->first_position, walk, WALK_POSITION_BYTES);
    bpf_loop(WALK_MAX_STEPS, walk_loop, &scratch, 0);
    if (!up_to_date) {
        /* The old rows are good enough to say which stacks to copy and which calls are open. */
        __builtin_memcpy(walk, scratch->first_position, WALK_POSITION_BYTES);
        walk->depth = kernel_depth;
        walk->ending = WALK_UNFINISHED;
    }

    scratch->stack.scope = scratch->scope;
    if (walk->ending != WALK_UNFINISHED) {
        scratch->stack.id =
            walk_mix(walk->hash, scratch->stack.scope << 8 | walk->ending) | FIRST_STACK_ID;
        return send_stack_once(scratch);
    }

    scratch->stack.id = provisional_id(scratch);
    note_hijacked_returns(scratch);
    send_stack_pages(scratch, walk->registers[REGISTER_SP]);
    if (!up_to_date && walk->signal_sp)
        send_stack_pages(scratch, walk->signal_sp);
    else
        send_interrupted_stack(scratch);
    send_stack(scratch, BPF_RB_FORCE_WAKEUP);
    return 0;
}

static __always_inline void walk_load_registers(struct walk *walk, const struct pt_regs *registers)
{
    __u64 *to = walk->registers;

    to[REGISTER_RESULT] = registers->ax;
    to[DWARF_DX] = registers->dx;
    to[DWARF_CX] = registers->cx;
    to[REGISTER_EXTRA] = registers->bx;
    to[DWARF_SI] = registers->si;
    to[DWARF_DI] = registers->di;
    to[REGISTER_FP] = registers->bp;
    to[REGISTER_SP] = registers->sp;
    to[DWARF_R8] = registers->r8;
    to[DWARF_R8 + 1] = registers->r9;
    to[DWARF_R8 + 2] = registers->r10;
    to[DWARF_R8 + 3] = registers->r11;
    to[DWARF_R8 + 4] = registers->r12;
    to[DWARF_R8 + 5] = registers->r13;
    to[DWARF_R8 + 6] = registers->r14;
    to[DWARF_R8 + 7] = registers->r15;
    walk->ip = registers->ip;
    walk->depth = 0;
    walk->known = ALL_REGISTERS;
    walk->interrupted = true;
}

/* Moves a walk from a function's entry, or from its return instruction, to its caller. */
static __always_inline void walk_to_caller(struct walk *walk)
{
    walk->ip = user_word(walk->registers[REGISTER_SP]);
    walk->registers[REGISTER_SP] += 8;
    walk->known = CALLER_REGISTERS;
    walk->interrupted = false;
    walk->depth = 0;
}
