/* What happens at the functions and USDT probes that the user has named, and at mallctl. */
#pragma once

#include "bpf/overhead.h"
#include "bpf/trigger/mallctl.h"
#include "bpf/trigger/scopes.h"
#include "bpf/unwind/stack_id.h"

/* Of all split scopes together. Further values share the scope whose id is their trigger's. */
#define MAX_SCOPE_VALUES 1024

/* Scope ids, by a hash of the trigger and the value. */
HASH(scope_ids, __u64, __u32, MAX_SCOPE_VALUES);

static __always_inline const struct trigger_spec *spec_of(__u64 trigger)
{
    barrier_var(trigger);
    return &control.triggers[trigger % MAX_TRIGGERS];
}

enum match {
    MATCH_NO,
    MATCH_YES,
    MATCH_UNREADABLE,
};

__noinline int match_trigger(struct scratch *scratch, const struct trigger_site *site,
                             __u32 trigger)
{
    const struct trigger_spec *spec = spec_of(trigger);
    __u64 difference = 0;

    if (!scratch || !site || !(site->triggers >> trigger & 1))
        return MATCH_NO;
    if (spec->match.type == PATH_NONE)
        return MATCH_YES;
    if (!read_path(scratch, site, &spec->match))
        return MATCH_UNREADABLE;
    if (spec->match.type == PATH_NUMBER)
        return (__s64)scratch->word == spec->number;
    for (int i = 0; i < TEXT_BYTES / 8; i++)
        difference |= scratch->mark.words[i] ^ ((const __u64 *)spec->text)[i];
    return !difference;
}

/* The scope for this call's value. */
__noinline int split_scope(struct scratch *scratch, const struct trigger_site *site, __u32 trigger)
{
    const struct trigger_spec *spec = spec_of(trigger);
    __u32 rest = SCOPE_OF_TRIGGER(trigger);
    __u64 hash = rest;

    if (!scratch || spec->split.type == PATH_NONE)
        return (int)rest;
    if (!read_path(scratch, site, &spec->split)) {
        scratch->losses[LOSS_ARGUMENTS]++;
        return (int)rest;
    }
    if (spec->split.type == PATH_NUMBER) {
        clear_text(&scratch->mark);
        scratch->mark.words[0] = scratch->word;
    }
    for (int i = 0; i < TEXT_BYTES / 8; i++)
        hash = walk_mix(walk_mix(hash, 0), scratch->mark.words[i]);

    __u32 *known = bpf_map_lookup_elem(&scope_ids, &hash);
    if (!known && READ_ONCE(control.scope_values) < MAX_SCOPE_VALUES) {
        __u32 id = SCOPE_OF_TRIGGER(MAX_TRIGGERS) + __sync_fetch_and_add(&control.scope_values, 1);

        /* User space must have the name before any thread can use the id. */
        mark_begin(scratch, MARK_EVENT, trigger, id)->header.type = EVENT_SCOPE;
        if (!bpf_ringbuf_output(&events, &scratch->mark, sizeof(scratch->mark), wakeup_flags()))
            known = find_or_insert(&scope_ids, &hash, &id);
    }
    return (int)(known ? *known : rest);
}

/* Nothing says which event an end is for, so they are numbered in their order. One without a
 * beginning is of an event from before the trace. */
static __always_inline void end_explicitly(struct scratch *scratch, struct process_state *process,
                                           __u32 trigger)
{
    if (READ_ONCE(process->events_ended) < READ_ONCE(process->events_begun))
        end_event(scratch, trigger, __sync_fetch_and_add(&process->events_ended, 1) + 1);
}

static __always_inline void note_action(__u64 trigger)
{
    barrier_var(trigger);

    __u8 *has_acted = &control.has_acted[trigger % MAX_TRIGGERS];
    if (!*has_acted)
        *has_acted = true;
}

__noinline int act_on_trigger(struct scratch *scratch, struct thread *thread,
                              const struct trigger_site *site, __u32 trigger)
{
    struct process_state *process = scratch && thread && site ? process_at(scratch->slot) : NULL;
    if (!process)
        return 0;

    int match = match_trigger(scratch, site, trigger);
    scratch->losses[LOSS_ARGUMENTS] += match == MATCH_UNREADABLE;
    if (match != MATCH_YES)
        return 0;
    note_action(trigger);
    switch (spec_of(trigger)->action) {
    case TRIGGER_EVENT_END:
        end_explicitly(scratch, process, trigger);
        return 0;
    case TRIGGER_STOP:
        mark_begin(scratch, MARK_STOP, trigger, 0);
        return pause(scratch);
    case TRIGGER_START:
        mark_begin(scratch, MARK_START, trigger, 0);
        return resume(scratch);
    case TRIGGER_SCOPE:
        return begin_call(scratch, thread, TRIGGER_SCOPE, trigger,
                          split_scope(scratch, site, trigger));
    default:
        break;
    }

    /* A USDT probe does not return, so its event lasts until the thread's next. */
    if (site->flags & SITE_USDT && thread->event)
        end_event(scratch, trigger, thread->event);

    __u64 number = begin_event(scratch, process, trigger);
    if (settings.has_event_end)
        return 0;
    if (site->flags & SITE_USDT)
        thread->event = number;
    else
        begin_call(scratch, thread, TRIGGER_EVENT, trigger, number);
    return 0;
}

/* Reads what the trigger would, only to see whether it can. Returns a bit for its action. */
__noinline int try_trigger(struct scratch *scratch, const struct trigger_site *site, __u32 trigger)
{
    const struct trigger_spec *spec = spec_of(trigger);

    if (!site || !(site->triggers >> trigger & 1))
        return 0;
    if (match_trigger(scratch, site, trigger) == MATCH_YES && spec->split.type != PATH_NONE)
        read_path(scratch, site, &spec->split);
    return 1 << (spec->action & 7);
}

#define MARK_WANTED (1 << 16)

/* Changes nothing outside the scratch area, so it can be repeated. Leaves in `scratch->address` one
 * that could not be read, or 0. Returns a bit for each action of the site, and MARK_WANTED. */
__noinline int read_site(struct scratch *scratch, const struct trigger_site *site)
{
    int found = 0;

    if (!scratch || !site)
        return 0;
    scratch->address = 0;
    for (__u32 trigger = 0; trigger < MAX_TRIGGERS && site->triggers >> trigger; trigger++)
        found |= try_trigger(scratch, site, trigger);
    if (site->flags & MALLCTL_SITES && prepare_mallctl_mark(scratch, site))
        found |= MARK_WANTED;
    return found;
}

/* A function that has jumped to an allocator in its own file shares that one's return instructions.
 * The block is counted there or just after, and the heap probe that does so ends the call. */
__noinline int returns_from_allocator(struct scratch *scratch, struct thread *thread)
{
    if (!scratch || !thread || !thread->depth || scratch->heap == HEAP_STATE_OFF)
        return false;

    const struct pending_call *call = call_at(thread, thread->depth - 1);
    return call->sp == scratch->stack.walk.registers[REGISTER_SP] && may_yet_return(scratch, call);
}

static __always_inline void handle_site(struct scratch *scratch, struct thread *thread,
                                        const struct trigger_site *site, __u32 found)
{
    __u64 sp = scratch->stack.walk.registers[REGISTER_SP];

    /* A coroutine that yields by longjmp comes back by another, so only the last one counts. */
    if (settings.has_open_calls && (site->triggers || !(site->flags & SITE_JUMPS))) {
        end_calls(scratch, thread, MAX_DEPTH, sp,
                  site->flags & SITE_USDT ? 0 : found & (LEVEL_EVENTS_END | LEVEL_SCOPES_END));
    }
    for (__u32 trigger = 0; trigger < MAX_TRIGGERS && site->triggers >> trigger; trigger++)
        act_on_trigger(scratch, thread, site, trigger);
    if (settings.has_open_calls && site->flags & SITE_RETURNS &&
        !returns_from_allocator(scratch, thread))
        end_calls(scratch, thread, MAX_DEPTH, sp, LEVEL_RETURNING);
    if (thread && site->flags & SITE_JUMPS)
        thread->jumped_to = read_operand(scratch, site, 0) ? jump_buffer_sp(scratch->word) : 0;
    /* Prepared again, since the rest may have used the mark. */
    if (found & MARK_WANTED && prepare_mallctl_mark(scratch, site)) {
        walk_to_caller(&scratch->stack.walk);
        identify_stack(scratch, 0);
        on_mallctl(scratch, site->flags & SITE_RESULT_FOLLOWS ? sp : 0);
    }
}

#define MAX_PAGE_INS 4

/* A constant string may be on a page that the target has yet to touch. Bringing that in can sleep,
 * so the scratch area is given up meanwhile: a drain waits for every claim. */
static __always_inline void on_trigger(struct pt_regs *registers)
{
    __u32 slot = current_slot(), number = bpf_get_attach_cookie(registers);
    struct process_state *process = process_at(slot);
    const struct trigger_site *site = bpf_map_lookup_elem(&trigger_sites, &number);
    bool can_page_in = true;
    struct scratch *scratch;
    __u32 found = 0;
    __u8 byte;

    if (!process || !process->id || !site || !READ_ONCE(control.sampling))
        return;
    for (int i = 0;; i++) {
        scratch = scratch_claim(slot, process);
        if (!scratch)
            return;
        scratch->site = number;
        walk_load_registers(&scratch->stack.walk, registers);
        walk_leave_frame(scratch, site->frame_bytes, site->flags & SITE_HAS_FRAME_POINTER,
                         !(site->flags & SITE_RETURNS));
        found = read_site(scratch, site);

        __u64 missing = scratch->address;
        if (!missing || !can_page_in || i == MAX_PAGE_INS)
            break;
        scratch_release(scratch);
        can_page_in = !bpf_copy_from_user(&byte, 1, (void *)missing);
    }

    __u64 began = start_timing(scratch);
    struct thread *thread = thread_of(scratch, process);
    if (site->flags & SITE_MALLCTL_RETURNS)
        on_mallctl_return(scratch, site, condition_flags(registers));
    handle_site(scratch, thread, site, found);

    __u64 trap_ns = hit_cost(site->flags & SITE_SINGLE_STEPPED);
    if (!site->triggers && !(site->flags & ENDING_SITES))
        __sync_fetch_and_add(&process->mallctl_ns, trap_ns);
    account_overhead(scratch, thread, trap_ns, began);
    scratch_release(scratch);
}
