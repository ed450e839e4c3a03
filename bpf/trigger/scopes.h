/* Begins and ends the calls of scopes and events, and keeps the figures of each. */
#pragma once

#include "bpf/open_calls.h"
#include "bpf/trigger/marks.h"

struct part_key {
    __u64 call;
    __u64 thread;
    __u64 stack;
};

/* What one stack has allocated in one call. `at_peak` is saved as a counter's is. */
struct call_part {
    struct bytes live;
    struct bytes at_peak;
    __u64 peak_seen;
    __u64 next; /* stack id, or 0 */
};

struct scope_state {
    __u64 calls;
    __u64 highest; /* the low bits of an epoch, and below them the highest peak in that epoch */
};

#define PEAK_BITS 44

HASH(call_parts, struct part_key, struct call_part, SET_BY_LOADER);
/* By process << 32 | scope. Those of processes that have ended make way. */
MAP(scope_states, BPF_MAP_TYPE_LRU_HASH, __u64, struct scope_state, SET_BY_LOADER, 0);

static const struct open_call empty_call;
static const struct call_part empty_part;
static const struct scope_state empty_scope;

static __always_inline struct scope_state *scope_state_of(const struct scratch *scratch,
                                                          __u32 scope)
{
    __u64 key = (__u64)scratch->process << 32 | scope;

    return find_or_insert(&scope_states, &key, &empty_scope);
}

/* At a function's entry. `what` is the event's number, or the scope. */
__noinline int begin_call(struct scratch *scratch, struct thread *thread, __u32 action,
                          __u32 trigger, __u64 what)
{
    if (!scratch || !thread)
        return 0;

    __u64 depth = thread->open_calls + 1, key = open_call_key(scratch->thread, depth);
    struct open_call *call = NULL;
    if (depth <= MAX_DEPTH && !bpf_map_update_elem(&open_calls, &key, &empty_call, BPF_ANY))
        call = bpf_map_lookup_elem(&open_calls, &key);
    if (!call) {
        scratch->losses[LOSS_MARKS]++;
        return 0;
    }
    thread->open_calls = depth;
    call->sp = scratch->stack.walk.registers[REGISTER_SP];
    call->return_address = entry_return_address(&scratch->stack.walk);
    call->site = scratch->site;
    call->site_address = scratch->stack.walk.ip;
    call->action = action;
    call->trigger = trigger;
    if (action == TRIGGER_EVENT) {
        assume_open(scratch, depth - 1);
        call->number = what;
        call->id = scratch->call;
        call->scope = scratch->scope;
        return 0;
    }

    struct scope_state *state = scope_state_of(scratch, what);
    call->number = state ? __sync_fetch_and_add(&state->calls, 1) + 1 : 0;
    if (call->number > settings.scope_skip && !scratch->paused) {
        call->start_ns = bpf_ktime_get_ns();
        call->id = call->start_ns << DEPTH_BITS | depth;
        call->scope = what;
    }
    return 0;
}

enum call_report {
    REPORT_NOTHING,
    REPORT_KEPT,
    REPORT_PEAK_TOO,
};

/* Sends and deletes the first of a call's parts. Returns whether there was one. */
__noinline int send_part(struct scratch *scratch, struct open_call *call, __u32 report)
{
    if (!scratch || !call)
        return false;

    struct part_key key = {call->id, scratch->thread, call->first_part};
    struct call_part *part = key.stack ? bpf_map_lookup_elem(&call_parts, &key) : NULL;
    if (!part)
        return false;

    struct call_part_event *event = &scratch->part;
    event->stack = key.stack;
    event->kept = part->live;
    event->at_peak = part->peak_seen >= call->figures.peak ? part->at_peak : part->live;
    if (report != REPORT_PEAK_TOO)
        event->at_peak = (struct bytes){};
    call->first_part = part->next;
    bpf_map_delete_elem(&call_parts, &key);
    if (report != REPORT_NOTHING && (event->kept.blocks || event->at_peak.blocks) &&
        bpf_ringbuf_output(&events, event, sizeof(*event), wakeup_flags()))
        scratch->losses[LOSS_MARKS]++;
    return true;
}

struct part_loop {
    struct scratch *scratch;
    struct open_call *call;
    __u64 report;
};

static long send_parts(__u32 step UNUSED, struct part_loop *loop)
{
    return loop_continues_if(send_part(loop->scratch, loop->call, loop->report));
}

/* A race can only make more calls pass for the highest, and user space picks among those. A call
 * from before a prof.reset has not been told of all its frees. */
static __always_inline enum call_report report_for(const struct scratch *scratch,
                                                   const struct open_call *call)
{
    const struct process_state *process = process_at(scratch->slot);
    struct scope_state *state = scope_state_of(scratch, call->scope);
    __u64 own = (__u64)scratch->epoch << PEAK_BITS | call->figures.peak;

    if (!process || call->start_ns < process->reset_ns)
        return REPORT_NOTHING;
    if (!state)
        return REPORT_PEAK_TOO;

    __u64 highest = READ_ONCE(state->highest);
    if (own >> PEAK_BITS == highest >> PEAK_BITS && own <= highest)
        return REPORT_KEPT;
    state->highest = own;
    return REPORT_PEAK_TOO;
}

__noinline int end_call(struct scratch *scratch, struct thread *thread, __u32 returned)
{
    if (!scratch || !thread || !thread->open_calls)
        return 0;

    __u64 key = open_call_key(scratch->thread, thread->open_calls--);
    struct open_call *call = bpf_map_lookup_elem(&open_calls, &key);
    if (!call)
        return 0;
    if (call->action == TRIGGER_EVENT) {
        end_event(scratch, call->trigger, call->number);
    } else if (call->scope) {
        struct part_loop loop = {scratch, call, report_for(scratch, call)};
        struct call_event *event = &scratch->ended;

        event_begin(&scratch->part.header, scratch, EVENT_CALL_PART);
        event->header = scratch->part.header;
        event->header.type = EVENT_CALL;
        event->epoch = scratch->part.epoch = scratch->epoch;
        event->thread = scratch->part.thread = tid_of(bpf_get_current_task_btf());
        bpf_loop(MAX_CALL_PARTS, send_parts, &loop, 0);
        event->scope = call->scope;
        event->returned = returned;
        event->number = call->number;
        event->start_ns = call->start_ns;
        event->figures = call->figures;
        if (loop.report != REPORT_NOTHING &&
            bpf_ringbuf_output(&events, event, sizeof(*event), wakeup_flags()))
            scratch->losses[LOSS_MARKS]++;
    }
    bpf_map_delete_elem(&open_calls, &key);
    return 0;
}

/* What is known of the calls whose stack pointer is the thread's present one. */
enum level_calls {
    LEVEL_CHECKED = 0,                     /* they go on while their return address is in place */
    LEVEL_EVENTS_END = 1 << TRIGGER_EVENT, /* another begins, after a tail call or an exception */
    LEVEL_SCOPES_END = 1 << TRIGGER_SCOPE,
    LEVEL_RETURNING = 1 << 8,
    LEVEL_UNCHECKED = 1 << 9, /* the walk has moved on, and they have been checked before */
};

enum call_status {
    CALL_GOES_ON,
    CALL_WAS_LEFT,
    CALL_RETURNS,
};

/* Of the innermost call. `scratch->open_depth` is the most that can still be open. */
__noinline int check_call(struct scratch *scratch, __u64 depth, __u64 sp, __u32 level,
                          __u64 jumped_to)
{
    if (!scratch || !depth)
        return CALL_GOES_ON;

    const struct open_call *call = open_call_at(scratch->thread, depth);
    if (!call || depth > scratch->open_depth || call->sp < sp ||
        call->sp + CALL_PUSH_BYTES <= jumped_to)
        return CALL_WAS_LEFT;
    if (!sp)
        return CALL_GOES_ON;
    if (call->sp == sp && level & LEVEL_UNCHECKED)
        return level & LEVEL_RETURNING ? CALL_RETURNS : CALL_GOES_ON;

    if (call->return_address != current_trampoline() &&
        !return_is_pending(scratch, call->sp, call->return_address, current_trampoline()))
        return CALL_WAS_LEFT;
    if (call->sp != sp)
        return CALL_GOES_ON;
    if (!can_be_in_call(call, scratch->stack.walk.ip))
        return CALL_WAS_LEFT;
    if (level & LEVEL_RETURNING)
        return CALL_RETURNS;
    if (!level)
        return CALL_GOES_ON;
    /* A function is being entered: anew, or by a tail call, which only known code can prove. */
    if (site_with_spans(call))
        return call->site_address == scratch->stack.walk.ip ? CALL_WAS_LEFT : CALL_GOES_ON;
    if (level >> call->action & 1)
        return CALL_WAS_LEFT;
    call = open_call_at(scratch->thread, depth - 1);
    return call && call->sp == sp && level >> call->action & 1 ? CALL_WAS_LEFT : CALL_GOES_ON;
}

struct ending_loop {
    struct scratch *scratch;
    struct thread *thread;
    __u64 sp;
    __u64 level;
    __u64 jumped_to;
};

static long end_one_call(__u32 step UNUSED, struct ending_loop *loop)
{
    int status =
        check_call(loop->scratch, loop->thread->open_calls, loop->sp, loop->level, loop->jumped_to);

    if (status == CALL_GOES_ON)
        return 1;
    end_call(loop->scratch, loop->thread, status == CALL_RETURNS);
    return 0;
}

/* Ends the calls deeper than `depth`, those that a longjmp has left, and unless `sp` is 0 those
 * that it shows to be over. Leaves the innermost of the rest in the scratch area. */
__noinline int end_calls(struct scratch *scratch, struct thread *thread, __u32 depth, __u64 sp,
                         __u32 level)
{
    if (!scratch || !thread)
        return 0;

    struct ending_loop loop = {scratch, thread, sp, level, thread->jumped_to};
    thread->jumped_to = 0;
    if (!thread->open_calls)
        return 0;
    scratch->open_depth = depth;
    bpf_loop(MAX_DEPTH, end_one_call, &loop, 0);
    return assume_open(scratch, thread->open_calls);
}

/* Adds a block to the call that made it, or with a `sign` of -1 takes it away. Returns whether that
 * call is still open. */
__noinline int change_call(struct scratch *scratch, const struct block *block, __s64 sign)
{
    struct open_call *call = scratch && block ? open_call_at(block->thread, block->call) : NULL;
    if (!call || call->id != block->call)
        return false;

    struct part_key key = {block->call, block->thread, block->stack};
    struct call_part *part = bpf_map_lookup_elem(&call_parts, &key);
    if (!part && sign > 0) {
        part = find_or_insert(&call_parts, &key, &empty_part);
        if (part) {
            part->next = call->first_part;
            call->first_part = key.stack;
        } else {
            scratch->losses[LOSS_MARKS]++;
        }
    }

    /* Other threads can free the call's blocks. */
    __s64 change = sign * (__s64)block->actual;
    if (part) {
        if (call->figures.peak > part->peak_seen) {
            part->at_peak = part->live;
            part->peak_seen = call->figures.peak;
        }
        __sync_fetch_and_add(&part->live.blocks, sign);
        __sync_fetch_and_add(&part->live.requested, sign * (__s64)block->requested);
        __sync_fetch_and_add(&part->live.actual, change);
    }

    __s64 live = __sync_fetch_and_add(&call->live, change) + change;
    if (live > (__s64)call->figures.peak)
        call->figures.peak = live;
    return true;
}

/* For the block in `scratch->block`. */
__noinline int count_in_scope(struct scratch *scratch, __u32 tracked)
{
    struct open_call *call = scratch ? open_call_at(scratch->thread, scratch->call) : NULL;
    if (!call)
        return 0;

    call->figures.allocations++;
    call->figures.requested += scratch->block.requested;
    if (scratch->block.requested > call->figures.largest)
        call->figures.largest = scratch->block.requested;
    if (!tracked)
        return 0;
    call->figures.added += (__s64)scratch->block.actual;
    return change_call(scratch, &scratch->block, 1);
}

/* Whether the free of `scratch->freed` needs its own stack. */
static __always_inline bool free_wants_stack(const struct scratch *scratch)
{
    return settings.free_stacks || scratch->scope ||
           (scratch->open_depth && scratch->freed.call && scratch->freed.thread == scratch->thread);
}

/* For the block in `scratch->freed`, beside the count by the stack that allocated it. */
__noinline int count_freed_by(struct scratch *scratch, __u32 has_stack)
{
    if (!scratch)
        return 0;

    const struct block *block = &scratch->freed;
    struct open_call *call = open_call_at(scratch->thread, scratch->call);
    bool within_call = false;
    if (call) {
        call->figures.frees++;
        call->figures.added -= (__s64)block->actual;
    }
    if (block->call && change_call(scratch, block, -1))
        within_call = block->thread == scratch->thread;
    else if (block->call)
        count_by_stack(scratch, block, METRIC_FREED_LATER, CHANGE_FREED, 0);
    if (has_stack && scratch->heap == HEAP_STATE_SAMPLE)
        send_block(scratch, EVENT_FREED_BY, scratch->stack.id, block, false);
    else if (has_stack)
        count_by_stack(scratch, block, METRIC_FREED_BY,
                       within_call ? CHANGE_FREED_TEMPORARY : CHANGE_FREED, 0);
    return 0;
}
