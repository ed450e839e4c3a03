/* From registers to a stack id that user space knows. */
#pragma once

#include "bpf/open_calls.h"
#include "bpf/unwind/entries.h"
#include "bpf/unwind/plain_frames.h"
#include "bpf/unwind/send.h"

typedef struct scratch walk_context;
#include "bpf/runtime/hotspot.h"
#include "bpf/runtime/python.h"
#include "bpf/unwind/walk.h"

/* Saved registers lie just below the return address, which is read first. */
#define STACK_BUFFER_LOOK_BACK 64

/* Copies the stack around `address`. One page at most, since a read fails whole if any part of it
 * is not resident. */
__noinline int fill_stack_buffer(struct scratch *scratch, __u64 address)
{
    if (!scratch || address & 7)
        return false;

    __u64 start = address - STACK_BUFFER_LOOK_BACK;
    if (address - min_page_start(address) < STACK_BUFFER_LOOK_BACK)
        start = min_page_start(address);
    __u64 size = min_page_start(address) + MIN_PAGE_SIZE - start;
    barrier_var(size);
    if (size > STACK_BUFFER_BYTES)
        size = STACK_BUFFER_BYTES;

    scratch->buffer_size = 0;
    if (bpf_probe_read_user(scratch->stack_buffer, size, (void *)start))
        return false;
    scratch->buffer_start = start;
    scratch->buffer_size = size;
    return true;
}

SHARED_INLINE bool walk_read(struct scratch *scratch, __u64 address, __u64 *word)
{
    if (address - scratch->buffer_start >= scratch->buffer_size &&
        !fill_stack_buffer(scratch, address))
        return false;
    *word = scratch->stack_buffer[(address - scratch->buffer_start) / 8 % STACK_BUFFER_WORDS];
    return true;
}

/* As `walk_to_caller`, with one read that also serves the walk from there. */
static __always_inline void walk_to_buffered_caller(struct scratch *scratch)
{
    struct walk *walk = &scratch->stack.walk;
    __u64 address;

    if (!CALL_PUSH_BYTES || !walk_read(scratch, walk->registers[REGISTER_SP], &address))
        address = entry_return_address(walk);
    walk_return_to(walk, address);
}

SHARED_INLINE enum walk_lookup walk_row(struct scratch *scratch, __u64 address,
                                        const struct unwind_row **row)
{
    *row = row_at(scratch, address);
    if (*row && (*row)->kind == ROW_OFFSET)
        cache_plain_rule(scratch, address, *row);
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

SHARED_INLINE bool walk_real_return(struct scratch *scratch, __u64 slot, __u64 *address)
{
    note_hijacked_returns(scratch);
    return hijacked_return_find(&scratch->stack, slot, address);
}

__noinline int walk_one_frame(struct scratch *scratch)
{
    return scratch && walk_step(scratch, &scratch->stack.walk);
}

__noinline int place_entry(struct scratch *scratch, __u64 sp)
{
    if (scratch)
        walk_place_entry(&scratch->stack.walk, sp);
    return 0;
}

/* A step that passes an open call, or an entry of Python's, needs more than a plain one does. */
static __always_inline __u64 highest_plain_sp(const struct scratch *scratch)
{
    const struct walk *walk = &scratch->stack.walk;
    __u64 highest = walk->next_entry ? ENTRY_ADDRESS(walk->frames[next_entry_index(walk)]) : ~0ULL;
    __u64 below_caller = scratch->open_sp + CALL_PUSH_BYTES - 8;

    return settings.has_open_calls && scratch->open_sp && below_caller < highest ? below_caller
                                                                                 : highest;
}

static long walk_loop(__u32 step UNUSED, struct scratch **scratch)
{
    if (settings.has_open_calls && (*scratch)->open_sp)
        check_open_call(*scratch);
    if (walk_plain_frames(*scratch, highest_plain_sp(*scratch)))
        return 0;

    __u64 sp = (*scratch)->stack.walk.registers[REGISTER_SP];
    int goes_on = hotspot_has_code_at(&(*scratch)->hotspot.layout, (*scratch)->stack.walk.ip)
                      ? hotspot_step(*scratch)
                      : walk_one_frame(*scratch);
    if ((*scratch)->stack.walk.next_entry)
        place_entry(*scratch, sp);
    return loop_continues_if(goes_on);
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

/* Adds the frames that a runtime keeps apart from the native stack, and prepares for those on it.
 */
__noinline int add_runtime_frames(struct scratch *scratch, __u32 key)
{
    const struct runtime_layout *runtimes = bpf_map_lookup_elem(&runtime_layouts, &key);

    if (!scratch || !runtimes)
        return 0;
    if (runtimes->hotspot.code_bytes)
        scratch->hotspot.layout = runtimes->hotspot;
    if (runtimes->python.evaluations)
        add_python_frames(scratch, &runtimes->python);
    return 0;
}

/* Walks from `scratch->stack.walk`, and leaves the stack's id in `scratch->stack.id`. */
__noinline int identify_stack(struct scratch *scratch, __u32 flags)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    if (!process)
        return 0;

    struct mm_struct *mm = bpf_get_current_task_btf()->mm;
    __u64 code_pages = mm->exec_vm;
    if (READ_ONCE(process->code_pages) != code_pages) {
        /* Code that is only added leaves the old rows right. Probes that stay see every library
         * go before another comes, since the dynamic loader allocates in between. */
        process->has_lost_code |= code_pages < process->code_pages;
        if (process->has_lost_code || scratch->heap != HEAP_STATE_COUNT)
            __sync_fetch_and_add(&process->changes, 1);
        STORE_RELEASE(process->code_pages, code_pages);
    }

    /* Read in the reverse of the order in which they are written. */
    __u32 changes_seen = LOAD_ACQUIRE(process->changes_seen, &scratch->barrier);
    bool up_to_date = changes_seen == READ_ONCE(process->changes);
    __u32 layout = LOAD_ACQUIRE(process->layout, &scratch->barrier);
    __u64 salt = walk_mix((__u64)scratch->process << 32 | layout, 0);
    struct walk *walk = &scratch->stack.walk;
    scratch->mappings = LOAD_ACQUIRE(process->mappings, &scratch->barrier);
    scratch->cache_salt = salt;
    scratch->rule_salt = walk_mix(salt, 0);
    walk->stack_start = mm->start_stack;
    walk->hash = salt + flags;
    scratch->stack.flags = flags;
    if (flags & STACK_BY_THREAD) {
        note_thread(scratch, bpf_get_current_task_btf());
        walk->hash =
            walk_mix(walk_mix(walk->hash, scratch->stack.thread), scratch->stack.thread_name[0]);
        walk->hash = walk_mix(walk->hash, scratch->stack.thread_name[1]);
    }

    bpf_loop(walk->depth, hash_kernel_frame, &scratch, 0);
    walk->next_entry = scratch->python.thread = 0;
    scratch->hotspot.layout.code_bytes = scratch->hotspot.last_class = scratch->hotspot.has_frames =
        0;
    if (process->runtimes && !(flags & STACK_KERNEL_ONLY))
        add_runtime_frames(scratch, process->runtimes);
    walk->first_native = walk->depth;
    walk->by_frame_pointer = false;
    walk->ending = WALK_UNFINISHED;
    walk->signal_sp = 0;
    if (flags & STACK_KERNEL_ONLY) {
        walk->ip = walk->interrupted = 0;
        up_to_date = true;
    }

    __u32 first_entry = walk->next_entry;
    if (!up_to_date) {
        __builtin_memcpy(scratch->first_position, walk, WALK_POSITION_BYTES);
        walk->next_entry = 0;
    }
    bpf_loop(WALK_MAX_STEPS, walk_loop, &scratch, 0);
    if (!up_to_date) {
        /* The old rows are good enough to say which stacks to copy and which calls are open. */
        __builtin_memcpy(walk, scratch->first_position, WALK_POSITION_BYTES);
        walk->depth = walk->first_native;
        walk->next_entry = first_entry;
        walk->ending = WALK_UNFINISHED;
    }

    scratch->stack.scope = scratch->scope;
    scratch->stack.id =
        walk_mix(walk->hash, scratch->stack.scope << 8 | walk->ending) | FIRST_STACK_ID;
    if (walk->ending != WALK_UNFINISHED && was_sent(scratch->stack.id))
        return 0;
    send_python_codes(scratch);
    if (walk->ending != WALK_UNFINISHED) {
        __u64 wake = hotspot_wakes(scratch) ? BPF_RB_FORCE_WAKEUP : wakeup_flags();

        return send_stack(scratch, wake) ? note_sent(scratch->stack.id, scratch->runs) : 0;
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
