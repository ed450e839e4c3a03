/* Counts an allocation: its entry notes the arguments, and its end has the result. */
#pragma once

#include "bpf/allocator/usable_size.h"
#include "bpf/heap/free.h"
#include "bpf/trigger/scopes.h"

static __always_inline __u64 argument(const struct scratch *scratch, __u8 number, __u64 absent)
{
    __u64 value = scratch->stack.walk.registers[number % DWARF_REGISTERS];

    return number == NO_ARGUMENT ? absent : value;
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
        return PAGE_SIZE;
    if (cookie.flags & PROBE_ALIGN_IN_FLAGS)
        return align & 63 ? 1ULL << (align & 63) : 0;
    return align;
}

/* Counts a call in an aimed window. Returns false if such a window does not take its size. */
__noinline int passes_aim(__u32 slot, __u32 entry, __u64 size)
{
    struct process_state *process = process_at(slot);
    if (!process || !process->aim.aim)
        return true;

    __u64 place = entry % AIMED_ENTRIES;
    barrier_var(place);
    if (place < AIMED_ENTRIES)
        process->aim.calls[place]++;
    return aim_takes_size(process->aim.sizes, size);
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
    __u64 pointer = UNTAGGED(argument(scratch, cookie.pointer, 0));
    __u64 size = argument(scratch, cookie.size, 0) * argument(scratch, cookie.count, 1);
    bool replaces = cookie.role == ROLE_REALLOC || cookie.role == ROLE_RESIZE;

    if (cookie.quirk == QUIRK_SIZE_IN_WORDS)
        size *= sizeof(__u64);

    /* At the same stack pointer, this is a tail call or the retry of an abandoned call. Either way
     * it takes the other's place. */
    drop_abandoned_calls(scratch, thread, sp);
    struct pending_call *call = call_at(thread, thread->depth - 1);
    bool takes_over = thread->depth && call->sp == sp;
    if (takes_over && call->site == scratch->stack.walk.ip && may_have_escaped(thread))
        scratch->losses[LOSS_RETURNS]++;
    if (takes_over)
        thread->depth--;
    if (!(cookie.flags & PROBE_GROWTH) && thread->depth && inside_call(scratch, thread))
        return 0;
    if (replaces && in_window(scratch)) {
        on_free(scratch, thread, pointer);
        replaces = false;
    }

    if (!(cookie.flags & PROBE_GROWTH))
        thread->pace.bytes = size < LARGEST_PACED_BYTES ? size : 0;

    bool wanted = size_is_wanted(size) && scratch->heap != HEAP_STATE_WATCH;
    if (cookie.flags & PROBE_GROWTH)
        wanted = (__s64)size >= LARGE_BLOCK_BYTES;
    else if (wanted && scratch->heap == HEAP_STATE_SAMPLE)
        wanted = takes_over ? call->wanted : should_sample(thread, size);
    else if (wanted && scratch->heap == HEAP_STATE_WINDOW)
        wanted = passes_aim(scratch->slot, cookie.entry, size);
    wanted = wanted && !scratch->paused;
    /* A call that may make others stays pending, or its bytes could be sampled twice. */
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
    call->return_address = entry_return_address(&scratch->stack.walk);
    call->fp = scratch->stack.walk.registers[REGISTER_FP];
    call->extra = scratch->stack.walk.registers[REGISTER_EXTRA];
    call->size = size;
    call->align = alignment_of(scratch, cookie);
    call->pointer = pointer;
    call->cookie = cookie;
    call->wanted = wanted;
    call->allocations = thread->allocations;
    return 0;
}

/* The walk is over, so its buffer is free. A page that is not there yet holds zeroes, and a failed
 * read gives those. */
__noinline int send_birth(struct scratch *scratch)
{
    struct process_state *process = scratch ? process_at(scratch->slot) : NULL;
    if (!process)
        return 0;

    struct birth_event *event = &scratch->birth;
    __u64 *words = scratch->stack_buffer;
    __u64 size = PAGE_SIZE - scratch->address % PAGE_SIZE;

    scratch->buffer_size = 0;
    if (bpf_probe_read_user(words, 8 * FINGERPRINT_WORDS, (void *)scratch->address)) {
        barrier_var(size);
        if (size < 8 * FINGERPRINT_WORDS)
            bpf_probe_read_user(words, size, (void *)scratch->address);
    }
    for (int i = 0; i < FINGERPRINT_WORDS; i++)
        event->digests[i] = word_digest(words[i]);
    event->block = (struct block_event){.address = scratch->address,
                                        .epoch = scratch->epoch,
                                        .size_rule = scratch->size_rule,
                                        .block = scratch->block};
    event_begin(&event->block.header, scratch, EVENT_ALLOCATED);
    /* Such a window is long, and its blocks must be read before their addresses are used again. */
    if (bpf_ringbuf_output(&events, event, sizeof(*event),
                           process->aim.aim == AIM_AT_RARE_ENTRIES ? BPF_RB_FORCE_WAKEUP
                                                                   : wakeup_flags()))
        scratch->losses[LOSS_COUNTS]++;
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
    if (in_window(scratch))
        return send_birth(scratch);

    bool tracked = block_put(scratch, scratch->address, &scratch->block);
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

/* What a call has made, which is left in the scratch area. */
enum made {
    MADE_NOTHING,
    MADE_BLOCK,
    MADE_MAPPING,
    MADE_BREAK,
    MADE_LARGE_FAILURE, /* only `requested` is set */
};

__noinline int finish_call(struct scratch *scratch, struct thread *thread,
                           struct pending_call *call)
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

    result = UNTAGGED(result);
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
