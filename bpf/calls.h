/* Pairs the entries and ends of allocator calls, so that each block counts once. */
#pragma once

#include "call_end.h"
#include "cost.h"
#include "growth.h"
#include "scopes.h"
#include "usable_size.h"

static __always_inline __u64 argument(const struct scratch *scratch, __u8 number, __u64 absent)
{
    __u64 value = scratch->stack.walk.registers[number % DWARF_REGISTERS];

    return number == NO_ARGUMENT ? absent : value;
}

static __always_inline bool may_have_escaped(struct thread *thread)
{
    return thread->depth && call_at(thread, thread->depth - 1)->cookie.flags & PROBE_MAY_ESCAPE;
}

/* Forgets the innermost call if it is over without its end having been seen: an exception or
 * longjmp has left it, or it has escaped. Returns whether it was. */
__noinline int drop_call_if_over(struct scratch *scratch, struct thread *thread, __u64 sp)
{
    if (!scratch || !thread || !thread->depth)
        return false;

    const struct call *call = call_at(thread, thread->depth - 1);
    if (call->sp == sp || stack_height(thread, call->sp) > stack_height(thread, sp)) {
        if (!may_have_escaped(thread) || may_yet_return(call))
            return false;
    }
    if (may_have_escaped(thread))
        scratch->losses[LOSS_RETURNS]++;
    thread->depth--;
    return true;
}

static __always_inline void drop_abandoned_calls(struct scratch *scratch, struct thread *thread,
                                                 __u64 sp)
{
    note_signal_stack(thread);
    for (int i = 0; i < MAX_PENDING && thread->depth; i++)
        if (!drop_call_if_over(scratch, thread, sp))
            break;
}

/* Whether this entry is the allocator's own doing, in the thread's innermost call. A call that was
 * left by longjmp can still look pending, but then the caller is the program. */
__noinline int inside_call(struct scratch *scratch, struct thread *thread)
{
    struct process_state *process = scratch && thread ? process_at(scratch->slot) : NULL;
    if (!process || !thread->depth)
        return false;

    const struct call *call = call_at(thread, thread->depth - 1);
    __u64 sp = scratch->stack.walk.registers[REGISTER_SP];
    if (call->cookie.flags & PROBE_MAY_THROW || call->sp - sp >= NESTED_CALL_BYTES ||
        !may_yet_return(call))
        return false;

    /* The pending call can be a wrapper's: the probes in the C library outlive an exec. */
    int caller = module_at(process->mappings, user_word(sp));
    return !caller || caller == module_at(process->mappings, scratch->stack.walk.ip) ||
           caller == module_at(process->mappings, call->site);
}

__noinline int count_free(struct scratch *scratch, struct thread *thread, __u64 address,
                          const struct block *block)
{
    if (!scratch || !thread || !block)
        return 0;

    __u32 allocating_id = block->thread;
    __u32 change = CHANGE_FREED;
    struct thread *allocating =
        allocating_id == scratch->thread ? NULL : bpf_map_lookup_elem(&threads, &allocating_id);
    if (thread->last_allocated == address && allocating_id == scratch->thread) {
        thread->last_allocated = 0;
        change = CHANGE_FREED_TEMPORARY;
    } else if (allocating && allocating->last_allocated == address) {
        change = CHANGE_FREED_TEMPORARY;
    }
    if (settings.free_stacks || settings.has_scopes) {
        scratch->has_freed = true;
        scratch->freed = *block;
    }
    if (scratch->heap == HEAP_STATE_COUNT)
        return count_block(scratch, block, change, true);
    return send_block(scratch, EVENT_FREED, address, block, change == CHANGE_FREED_TEMPORARY);
}

enum outcome {
    OUTCOME_OLDER_FREE,
    OUTCOME_FAILED
};

__noinline int count_outcome(struct scratch *scratch, __u32 outcome)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    bool counts = process && scratch->heap == HEAP_STATE_COUNT;
    struct epoch_totals *totals = counts ? totals_of(scratch, process) : NULL;

    if (totals)
        __sync_fetch_and_add(
            outcome == OUTCOME_FAILED ? &totals->failed_allocations : &totals->older_frees, 1);
    return 0;
}

/* A free of a block that is not in the table. It may be a survivor of a window. */
__noinline int count_untracked_free(struct scratch *scratch, __u64 address)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;

    if (!process || scratch->heap != HEAP_STATE_COUNT)
        return 0;
    if (process->reports_untracked_frees)
        send_block(scratch, EVENT_FREED, address, &(struct block){}, false);
    if (scratch->paused)
        return 0;
    scratch->has_freed = true;
    scratch->freed = (struct block){.born = 1};
    return count_outcome(scratch, OUTCOME_OLDER_FREE);
}

static __always_inline bool in_window(const struct scratch *scratch)
{
    return scratch->heap == HEAP_STATE_WINDOW || scratch->heap == HEAP_STATE_WATCH;
}

__noinline int on_free(struct scratch *scratch, struct thread *thread, __u64 address)
{
    struct block block = {};

    if (!scratch || !thread || !address)
        return 0;

    /* An unknown address is the same free again when one entry point has called another. */
    block.thread = scratch->thread;
    if (in_window(scratch) || block_take(scratch, address, &block))
        count_free(scratch, thread, address, &block);
    else if (thread->last_freed != address && !inside_call(scratch, thread))
        count_untracked_free(scratch, address);
    thread->last_freed = address;
    return 0;
}

const volatile __u32 sample_gaps[SAMPLE_GAPS] = {};

/* Whether a point of the thread's Poisson process falls into the next `size` bytes. */
__noinline int should_sample(struct thread *thread, __u64 size)
{
    if (!thread)
        return false;

    __u64 left = thread->bytes_to_sample;
    if (!left)
        left = (sample_gaps[bpf_get_prandom_u32() % SAMPLE_GAPS] * settings.sample_bytes >> 16) + 1;
    size = size ? size : 1;
    thread->bytes_to_sample = left > size ? left - size : 0;
    return left <= size;
}

static __always_inline bool size_is_wanted(__u64 size)
{
    return size >= settings.min_size && size <= settings.max_size;
}

static __always_inline __u64 alignment_of(const struct scratch *scratch, struct probe_cookie cookie)
{
    __u64 align = argument(scratch, cookie.align, 0);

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

__noinline int on_entry(struct scratch *scratch, struct thread *thread, __u64 bits)
{
    if (!scratch || !thread)
        return 0;

    struct probe_cookie cookie = ((union cookie_bits){.bits = bits}).cookie;
    __u64 sp = scratch->stack.walk.registers[REGISTER_SP];
    __u64 pointer = argument(scratch, cookie.pointer, 0);
    __u64 size = argument(scratch, cookie.size, 0) * argument(scratch, cookie.count, 1);
    bool replaces = cookie.role == ROLE_REALLOC || cookie.role == ROLE_RESIZE;

    if (cookie.quirk == QUIRK_SIZE_IN_WORDS)
        size *= sizeof(__u64);

    /* At the same stack pointer, this is a tail call or the retry of an abandoned call. Either way
     * it takes the other's place. */
    drop_abandoned_calls(scratch, thread, sp);
    struct call *call = call_at(thread, thread->depth - 1);
    bool takes_over = thread->depth && call->sp == sp;
    if (takes_over && call->site == scratch->stack.walk.ip && may_have_escaped(thread))
        scratch->losses[LOSS_RETURNS]++;
    if (takes_over)
        thread->depth--;
    if (!(cookie.flags & PROBE_GROWTH) && inside_call(scratch, thread))
        return 0;
    if (replaces && in_window(scratch)) {
        on_free(scratch, thread, pointer);
        replaces = false;
    }

    bool wanted = size_is_wanted(size) && scratch->heap != HEAP_STATE_WATCH;
    if (cookie.flags & PROBE_GROWTH)
        wanted = (__s64)size >= LARGE_BLOCK_BYTES;
    else if (wanted && scratch->heap == HEAP_STATE_SAMPLE)
        wanted = takes_over ? call->wanted : should_sample(thread, size);
    wanted = wanted && !scratch->paused;
    /* A call that may make others stays pending, or they would get a second ticket. */
    bool is_plain = cookie.role == ROLE_ALLOC && cookie.count == NO_ARGUMENT &&
                    cookie.align == NO_ARGUMENT && !thread->depth;
    if (!wanted && !replaces &&
        (is_plain || (cookie.flags & PROBE_GROWTH) || scratch->heap != HEAP_STATE_SAMPLE)) {
        thread->last_allocated = thread->last_freed = 0;
        return 0;
    }
    if (thread->depth >= MAX_PENDING) {
        scratch->losses[LOSS_CALLS]++;
        return 0;
    }

    call = call_at(thread, thread->depth++);
    if (!takes_over || !call->holds_old || call->pointer != pointer)
        call->holds_old = replaces && pointer && block_take(scratch, pointer, &call->old);
    call->sp = sp;
    call->site = scratch->stack.walk.ip;
    call->return_address = user_word(sp);
    call->bp = scratch->stack.walk.registers[REGISTER_FP];
    call->bx = scratch->stack.walk.registers[REGISTER_EXTRA];
    call->size = size;
    call->align = alignment_of(scratch, cookie);
    call->pointer = pointer;
    call->cookie = cookie;
    call->wanted = wanted;
    call->allocations = thread->allocations;
    return 0;
}

/* Counts the block in `scratch->address` and `scratch->block`, once its stack is known. */
__noinline int count_allocation(struct scratch *scratch)
{
    if (!scratch)
        return 0;
    scratch->block.stack = scratch->stack.id;
    scratch->block.born = scratch->epoch;
    scratch->block.call = scratch->call;

    bool tracked = in_window(scratch) || block_put(scratch, scratch->address, &scratch->block);
    if (scratch->heap != HEAP_STATE_COUNT)
        return tracked
                   ? send_block(scratch, EVENT_ALLOCATED, scratch->address, &scratch->block, false)
                   : 0;
    count_block(scratch, &scratch->block, CHANGE_ALLOCATED, tracked);
    if (settings.has_scopes && scratch->call)
        count_in_scope(scratch, tracked);
    if (scratch->block.requested > settings.report_above)
        mark_request(scratch, scratch->block.requested, false);
    return settings.snapshot_above == ~0ULL ? 0 : check_threshold(scratch);
}

/* Settles the block that a call was to replace. */
__noinline int finish_old_block(struct scratch *scratch, struct thread *thread,
                                const struct call *call, __u32 replaced)
{
    if (!scratch || !call || !call->pointer)
        return 0;
    if (!call->holds_old || is_from_before_reset(scratch, &call->old))
        return replaced ? count_untracked_free(scratch, call->pointer) : 0;
    if (replaced)
        return count_free(scratch, thread, call->pointer, &call->old);
    if (!block_put(scratch, call->pointer, &call->old))
        forget_block(scratch, call->pointer, &call->old);
    return 0;
}

/* What a call has made, which is left in the scratch area. */
enum made {
    MADE_NOTHING,
    MADE_BLOCK,
    MADE_MAPPING,
    MADE_BREAK,
    MADE_LARGE_FAILURE, /* only `requested` is set */
};
__noinline int finish_call(struct scratch *scratch, struct thread *thread, struct call *call)
{
    if (!scratch || !thread || !call)
        return 0;

    __u64 result = scratch->stack.walk.registers[REGISTER_RESULT];
    __u64 actual = 0;
    bool failed = !result;
    switch (call->cookie.role) {
    case ROLE_MAP:
    case ROLE_BREAK:
        scratch->address = result;
        scratch->block.actual = call->size;
        return (__s64)result == -1             ? MADE_NOTHING
               : call->cookie.role == ROLE_MAP ? MADE_MAPPING
                                               : MADE_BREAK;
    case ROLE_ALLOC_OUT:
        result = (__u32)result ? 0 : user_word(call->pointer);
        failed = !result;
        break;
    case ROLE_REALLOC:
        failed = !result && (call->size || !(call->cookie.flags & PROBE_ZERO_FREES));
        finish_old_block(scratch, thread, call,
                         !failed || call->cookie.quirk == QUIRK_FAILURE_FREES);
        break;
    case ROLE_RESIZE:
        actual = result;
        failed = actual < call->size;
        result = failed || (call->holds_old && actual == call->old.actual) ? 0 : call->pointer;
        finish_old_block(scratch, thread, call, result != 0);
        break;
    default:
        break;
    }

    if (failed) {
        if (!scratch->paused)
            count_outcome(scratch, OUTCOME_FAILED);
        scratch->block.requested = call->size;
        return call->wanted && call->size > settings.report_above ? MADE_LARGE_FAILURE
                                                                  : MADE_NOTHING;
    }
    /* What a throwing function allocates is counted as it happens, its own result included. */
    if (!result || (thread->allocations != call->allocations && thread->last_allocated == result))
        return MADE_NOTHING;

    thread->allocations++;
    thread->last_allocated = result;
    thread->last_freed = 0;
    if (!call->wanted || scratch->heap == HEAP_STATE_WATCH || scratch->paused)
        return MADE_NOTHING;
    scratch->address = result;
    scratch->size_rule = call->cookie.size_rule;
    scratch->block = (struct block){
        .requested = call->size,
        .actual = actual ? actual : usable_size(call, result),
        .thread = scratch->thread,
    };
    if (call->cookie.size == NO_ARGUMENT) /* as in mi_strdup */
        scratch->block.requested = scratch->block.actual;
    return MADE_BLOCK;
}

/* At the end of the call whose entry had `sp`. Returns as finish_call does, with the caller's
 * registers in the walk. */
__noinline int on_return(struct scratch *scratch, struct thread *thread, __u64 sp, __u64 bits,
                         __u32 kind)
{
    if (!scratch || !thread)
        return 0;
    drop_abandoned_calls(scratch, thread, sp);

    struct walk *walk = &scratch->stack.walk;
    struct probe_cookie cookie = ((union cookie_bits){.bits = bits}).cookie;
    struct call *call = call_at(thread, thread->depth - 1);
    if (!thread->depth || call->sp != sp)
        return 0;
    if (kind == END_RESTARTS) {
        call->cookie.flags &= ~PROBE_MAY_ESCAPE;
        return 0;
    }
    thread->depth--;
    call->variable = walk->ip + cookie.to_variable;
    walk->registers[REGISTER_RESULT] = call_end_result(walk, cookie.end, kind);
    walk->registers[REGISTER_SP] = sp;
    walk->registers[REGISTER_FP] = call->bp;
    walk->registers[REGISTER_EXTRA] = call->bx;
    walk_to_caller(walk);
    if (walk->ip != call->return_address && walk->ip != current_trampoline())
        return 0;
    return finish_call(scratch, thread, call);
}

/* Counts what has been made, and the stack of a free. The walk starts from here, since calls may
 * nest only eight deep. */
static __always_inline void count_at_stack(struct scratch *scratch, struct thread *thread, int made)
{
    struct walk *walk = &scratch->stack.walk;
    bool freed = (settings.free_stacks || settings.has_scopes) && scratch->has_freed;
    bool free_has_stack = freed && free_wants_stack(scratch);

    if (free_has_stack && walk->interrupted)
        walk_to_caller(walk);
    if (made != MADE_NOTHING || free_has_stack) {
        identify_stack(scratch, heap_stack_flags(made == MADE_MAPPING || made == MADE_BREAK));
        if (settings.has_open_calls)
            end_calls(scratch, thread, scratch->open_depth, 0, LEVEL_CHECKED);
    }
    if (freed)
        count_freeing(scratch, free_has_stack);
    /* The end of an event may just have stopped the recording. */
    if (made == MADE_NOTHING || scratch->paused)
        return;
    if (made == MADE_BLOCK)
        count_allocation(scratch);
    else if (made == MADE_LARGE_FAILURE)
        mark_request(scratch, scratch->block.requested, true);
    else
        send_growth(scratch, made == MADE_MAPPING ? EVENT_MAPPED : EVENT_BREAK_MOVED, 0);
}

static __always_inline void handle_probe(struct scratch *scratch, struct thread *thread,
                                         union cookie_bits site, __u64 flags)
{
    __u64 sp = scratch->stack.walk.registers[REGISTER_SP];
    __u32 kind = END_NOT_YET;
    int made = MADE_NOTHING;

    if (site.cookie.role == ROLE_RETURN) {
        kind = call_end_kind(site.cookie.end, flags);
        sp = call_end_sp(&scratch->stack.walk, site.cookie.end);
        if (kind == END_NOT_YET)
            return;
    }
    if (settings.has_open_calls)
        end_calls(scratch, thread, MAX_DEPTH, sp, LEVEL_CHECKED);
    if (site.cookie.role == ROLE_RETURN) {
        made = on_return(scratch, thread, sp, site.bits, kind);
        if (kind == END_RESTARTS)
            return;
    } else if (site.cookie.role == ROLE_FREE) {
        if (site.cookie.quirk == QUIRK_DESTROYS_HEAP)
            scratch->losses[LOSS_HEAPS]++;
        else if (site.cookie.quirk == QUIRK_SERVES_INLINED)
            scratch->losses[LOSS_INLINED]++;
        if (thread && may_have_escaped(thread))
            drop_call_if_over(scratch, thread, sp);
        on_free(scratch, thread, argument(scratch, site.cookie.pointer, 0));
    } else {
        on_entry(scratch, thread, site.bits);
        return;
    }
    count_at_stack(scratch, thread, made);
    /* A scope that has jumped to the allocator ends with it. */
    if (settings.has_open_calls)
        end_calls(scratch, thread, MAX_DEPTH, sp, LEVEL_UNCHECKED | LEVEL_RETURNING);
}

static __always_inline void on_heap_probe(struct pt_regs *registers)
{
    __u32 slot = current_slot();
    struct process_state *process = process_at(slot);
    struct scratch *scratch = process ? scratch_claim(slot, process) : NULL;
    if (!scratch)
        return;

    __u64 began = start_timing(scratch);
    union cookie_bits site = {.bits = bpf_get_attach_cookie(registers)};
    struct thread *thread = thread_of(scratch, process);
    if (site.cookie.flags & PROBE_GROWTH ? process->watches_growth
                                         : scratch->heap != HEAP_STATE_OFF) {
        note_checked_site(process, registers->ip);
        walk_load_registers(&scratch->stack.walk, registers);
        handle_probe(scratch, thread, site, registers->flags);
    }

    if (began && !settings.has_multi_links)
        count_hit(registers->ip);
    account_overhead(scratch, thread, hit_cost(site.cookie.flags & PROBE_SINGLE_STEPPED), began);
    scratch_release(scratch);
}
