/* Pairs the entries and ends of allocator calls, so that each block counts once. */
#ifndef MEMTRACE_CALLS_H
#define MEMTRACE_CALLS_H

#include "counts.h"
#include "size_rules.h"
#include "stack.h"

#define MAX_PENDING 4
/* An allocator that calls its own entry points does so within this much stack. A signal frame is
 * larger, so a handler's calls are not mistaken for the allocator's. */
#define NESTED_CALL_BYTES 1024

struct call {
    __u64 sp;
    __u64 return_address; /* only with PROBE_BY_SITES */
    __u64 size;
    __u64 align;
    __u64 pointer;
    struct probe_cookie cookie;
    __u32 allocations; /* the thread's, at entry */
    __u32 holds_old;
    struct block old; /* what `pointer` was, out of the table while the call runs */
};

struct thread {
    __u64 last_allocated; /* until it is freed */
    __u64 last_freed;     /* until the next allocation */
    __u64 generation;
    __u32 allocations;
    __u32 depth;
    struct call calls[MAX_PENDING];
};

HASH(threads, __u32, struct thread, 1 << 16);

static const struct thread new_thread;

static __always_inline struct thread *thread_of(struct workspace *space,
                                                const struct process_state *process)
{
    struct thread *thread = find_or_insert(&threads, &space->thread, &new_thread);
    __u64 generation = (__u64)space->process << 32 | process->generation;

    if (!thread) {
        space->losses[LOSS_CALLS]++;
    } else if (thread->generation != generation) {
        thread->generation = generation;
        thread->depth = 0;
        thread->last_allocated = 0;
        thread->last_freed = 0;
    }
    return thread;
}

static __always_inline __u64 argument(const struct workspace *space, __u8 number, __u64 absent)
{
    __u64 value = space->stack.walk.registers[number % DWARF_REGISTERS];

    return number == NO_ARGUMENT ? absent : value;
}

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline struct call *call_at(struct thread *thread, __u64 index)
{
    opaque(index);
    return &thread->calls[index % MAX_PENDING];
}

/* Forgets the calls below `sp`, which an exception or longjmp has left. */
__noinline int drop_abandoned_calls(struct thread *thread, __u64 sp)
{
    for (int i = 0; thread && i < MAX_PENDING; i++) {
        if (!thread->depth || call_at(thread, thread->depth - 1)->sp >= sp)
            break;
        thread->depth--;
    }
    return 0;
}

/* Whether code running at `sp` is the allocator's own, serving the thread's innermost call. */
__noinline int inside_call(struct thread *thread, __u64 sp)
{
    if (!thread || !thread->depth)
        return false;

    const struct call *call = call_at(thread, thread->depth - 1);
    if (call->cookie.flags & PROBE_MAY_THROW || call->sp - sp >= NESTED_CALL_BYTES)
        return false;
    return user_word(call->sp) ==
           (call->cookie.flags & PROBE_BY_SITES ? call->return_address : current_trampoline());
}

__noinline int count_free(struct workspace *space, struct thread *thread, __u64 address,
                          const struct block *block)
{
    if (!space || !thread || !block)
        return 0;

    __u32 maker_id = block->thread;
    __u32 change = CHANGE_FREED;
    struct thread *maker =
        maker_id == space->thread ? NULL : bpf_map_lookup_elem(&threads, &maker_id);
    if (thread->last_allocated == address && maker_id == space->thread) {
        thread->last_allocated = 0;
        change = CHANGE_FREED_TEMPORARY;
    } else if (maker && maker->last_allocated == address) {
        change = CHANGE_FREED_TEMPORARY;
    }
    return count_block(space, block, change, true);
}

enum outcome {
    OUTCOME_OLDER_FREE,
    OUTCOME_FAILED
};

__noinline int count_outcome(struct workspace *space, __u32 outcome)
{
    struct process_state *process = space ? process_at(space->slot) : NULL;
    struct epoch_totals *totals = process ? totals_of(space, process) : NULL;

    if (totals)
        __sync_fetch_and_add(
            outcome == OUTCOME_FAILED ? &totals->failed_allocations : &totals->older_frees, 1);
    return 0;
}

__noinline int on_free(struct workspace *space, struct thread *thread, __u64 address)
{
    struct block block = {};

    if (!space || !thread || !address)
        return 0;

    /* An unknown address is the same free again when one entry point has called another. */
    if (block_take(space, address, &block))
        count_free(space, thread, address, &block);
    else if (thread->last_freed != address &&
             !inside_call(thread, space->stack.walk.registers[DWARF_SP]))
        count_outcome(space, OUTCOME_OLDER_FREE);
    thread->last_freed = address;
    return 0;
}

static __always_inline bool size_is_wanted(__u64 size)
{
    return size >= settings.min_size && size <= settings.max_size;
}

static __always_inline __u64 alignment_of(const struct workspace *space, struct probe_cookie cookie)
{
    __u64 align = argument(space, cookie.align, 0);

    if (cookie.flags & PROBE_PAGE_ALIGNED)
        return SIZE_PAGE;
    if (cookie.flags & PROBE_ALIGN_IN_FLAGS)
        return align & 63 ? 1ULL << (align & 63) : 0;
    return align;
}

union cookie_bits {
    __u64 bits;
    struct probe_cookie cookie;
};

/* Returns whether the call's end must be seen. */
__noinline int on_entry(struct workspace *space, struct thread *thread, __u64 bits)
{
    if (!space || !thread)
        return false;

    struct probe_cookie cookie = ((union cookie_bits){.bits = bits}).cookie;
    __u64 sp = space->stack.walk.registers[DWARF_SP];
    __u64 pointer = argument(space, cookie.pointer, 0);
    __u64 size = argument(space, cookie.size, 0) * argument(space, cookie.count, 1);
    bool replaces = cookie.role == ROLE_REALLOC || cookie.role == ROLE_RESIZE;

    /* At the same stack pointer, this is a tail call or the retry of an abandoned call. Either way
     * it takes the other's place. */
    drop_abandoned_calls(thread, sp);
    struct call *call = call_at(thread, thread->depth - 1);
    bool takes_over = thread->depth && call->sp == sp;
    if (takes_over)
        thread->depth--;
    if (inside_call(thread, sp) || (!replaces && !size_is_wanted(size)))
        return false;
    if (thread->depth >= MAX_PENDING) {
        space->losses[LOSS_CALLS]++;
        return false;
    }

    call = call_at(thread, thread->depth++);
    if (!takes_over || !call->holds_old || call->pointer != pointer)
        call->holds_old = replaces && pointer && block_take(space, pointer, &call->old);
    call->sp = sp;
    call->return_address = cookie.flags & PROBE_BY_SITES ? user_word(sp) : 0;
    call->size = size;
    call->align = alignment_of(space, cookie);
    call->pointer = pointer;
    call->cookie = cookie;
    call->allocations = thread->allocations;
    return !(cookie.flags & PROBE_BY_SITES);
}

static __always_inline __u64 usable_size(const struct call *call, __u64 address)
{
    __u64 usable = 0;

    if (call->cookie.size_rule == SIZE_GLIBC) {
        __u64 header = user_word(address - 8);

        usable = header ? size_glibc(header) : 0;
    } else if (call->cookie.size_rule == SIZE_JEMALLOC) {
        usable = size_jemalloc(call->size, call->align, 16);
    }
    return usable > call->size ? usable : call->size;
}

/* Counts the block in `space->address` and `space->block`, once its stack is known. */
__noinline int count_allocation(struct workspace *space)
{
    if (!space)
        return 0;
    space->block.stack = space->stack.id;
    return count_block(space, &space->block, CHANGE_ALLOCATED,
                       block_put(space, space->address, &space->block));
}

/* Settles the block that a call was to replace. */
__noinline int settle_old_block(struct workspace *space, struct thread *thread,
                                const struct call *call, __u32 replaced)
{
    if (!space || !call || !call->pointer)
        return 0;
    if (!call->holds_old)
        return replaced ? count_outcome(space, OUTCOME_OLDER_FREE) : 0;
    if (replaced)
        return count_free(space, thread, call->pointer, &call->old);
    if (!block_put(space, call->pointer, &call->old))
        count_block(space, &call->old, CHANGE_UNTRACKED, true);
    return 0;
}

/* Returns whether the call made a block, which it leaves in the workspace. */
__noinline int finish_call(struct workspace *space, struct thread *thread, struct call *call)
{
    if (!space || !thread || !call)
        return 0;

    __u64 result = space->stack.walk.registers[DWARF_AX];
    __u64 actual = 0;
    bool failed = !result;
    switch (call->cookie.role) {
    case ROLE_ALLOC_OUT:
        result = (__u32)result ? 0 : user_word(call->pointer);
        failed = !result;
        break;
    case ROLE_REALLOC:
        failed = !result && (call->size || !(call->cookie.flags & PROBE_ZERO_FREES));
        settle_old_block(space, thread, call, !failed);
        break;
    case ROLE_RESIZE:
        actual = result;
        failed = actual < call->size;
        result = failed || (call->holds_old && actual == call->old.actual) ? 0 : call->pointer;
        settle_old_block(space, thread, call, result != 0);
        break;
    default:
        break;
    }

    if (failed) {
        count_outcome(space, OUTCOME_FAILED);
        return false;
    }
    /* What a throwing function allocates is counted as it happens, its own result included. */
    if (!result || (thread->allocations != call->allocations && thread->last_allocated == result) ||
        !size_is_wanted(call->size))
        return false;

    thread->allocations++;
    thread->last_allocated = result;
    thread->last_freed = 0;
    space->address = result;
    space->block = (struct block){
        .requested = call->size,
        .actual = actual ? actual : usable_size(call, result),
        .born = space->epoch,
        .thread = space->thread,
    };
    return true;
}

/* At a return instruction, or in a return probe, which runs just after one. Returns as
 * finish_call does, with the caller's registers in the walk. */
__noinline int on_return(struct workspace *space, struct thread *thread, __u32 at_instruction,
                         __u32 result_register)
{
    if (!space || !thread)
        return 0;

    struct walk *walk = &space->stack.walk;
    __u64 sp = walk->registers[DWARF_SP] - (at_instruction ? 0 : 8);
    drop_abandoned_calls(thread, sp);

    struct call *call = call_at(thread, thread->depth - 1);
    if (!thread->depth || call->sp != sp ||
        (at_instruction && !(call->cookie.flags & PROBE_BY_SITES)))
        return 0;
    thread->depth--;
    if (at_instruction) {
        walk->ip = user_word(sp);
        if (walk->ip != call->return_address && walk->ip != current_trampoline())
            return 0;
    }
    walk->registers[DWARF_AX] = argument(space, result_register, 0);
    walk->registers[DWARF_SP] = sp + 8;
    walk->known = CALLER_REGISTERS;
    walk->interrupted = false;
    return finish_call(space, thread, call);
}

/* Returns whether a return probe is wanted. */
static __always_inline bool on_heap_probe(struct pt_regs *registers, bool returning)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    if (!process || process->heap == HEAP_STATE_OFF)
        return false;

    struct workspace *space = workspace_claim(slot, process);
    if (!space)
        return false;

    union cookie_bits site = {.bits = bpf_get_attach_cookie(registers)};
    struct thread *thread = thread_of(space, process);
    bool wants_return = false;
    walk_load_registers(&space->stack.walk, registers);
    if (returning || site.cookie.role == ROLE_RETURN) {
        /* From here, since calls may nest only eight deep. */
        if (on_return(space, thread, !returning, returning ? DWARF_AX : site.cookie.pointer)) {
            identify_stack(space);
            count_allocation(space);
        }
    } else if (site.cookie.role == ROLE_FREE) {
        on_free(space, thread, argument(space, site.cookie.pointer, 0));
    } else {
        wants_return = on_entry(space, thread, site.bits);
    }
    workspace_release(space);
    return wants_return;
}

#endif
