/* What happens at each probe on an allocator. `on_heap_probe` is the way in. */
#pragma once

#include "bpf/call_end.h"
#include "bpf/heap/allocate.h"
#include "bpf/heap/growth.h"
#include "bpf/heap/pace.h"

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
    struct pending_call *call = call_at(thread, thread->depth - 1);
    if (!thread->depth || call->sp != sp)
        return 0;
    if (kind == END_RESTARTS) {
        call->cookie.flags &= ~PROBE_MAY_ESCAPE;
        return 0;
    }
    thread->depth--;
    call->variable = walk->ip + cookie.to_variable;
    walk->registers[REGISTER_RESULT] = call_end_result(walk, cookie.end, kind);
    if (walk->registers[REGISTER_SP] != sp)
        walk_restore_link(walk, call->return_address);
    walk->registers[REGISTER_SP] = sp;
    walk->registers[REGISTER_FP] = call->fp;
    walk->registers[REGISTER_EXTRA] = call->extra;
    if (call->wanted)
        walk_to_buffered_caller(scratch);
    else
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
        count_freed_by(scratch, free_has_stack);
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
    __u64 frame = site.cookie.role == ROLE_RETURN ? 0 : site.cookie.frame;

    walk_leave_frame(scratch, frame * STACK_ALIGNMENT, site.cookie.flags & PROBE_HAS_FRAME_POINTER,
                     true);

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
        on_free(scratch, thread, UNTAGGED(argument(scratch, site.cookie.pointer, 0)));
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
    __u32 slot = hinted_slot();
    struct process_state *process = process_at(slot);
    struct scratch *scratch = process ? scratch_claim(slot, process) : NULL;
    if (!scratch)
        return;

    __u64 began = start_timing(scratch);
    union cookie_bits site = {.bits = bpf_get_attach_cookie(registers)};
    struct thread *thread = thread_of(scratch, process);
    bool is_stepped = site.cookie.flags & PROBE_SINGLE_STEPPED;
    bool is_paced =
        thread && !(site.cookie.flags & PROBE_GROWTH) && in_window(scratch) && !process->aim.aim;
    if (is_paced)
        pace_arrive(slot, thread, site.cookie.role == ROLE_RETURN);
    else if (thread && scratch->heap == HEAP_STATE_OFF)
        thread->pace.missed_start = true;
    if (site.cookie.flags & PROBE_GROWTH ? process->watches_growth
                                         : scratch->heap != HEAP_STATE_OFF) {
        note_checked_site(process, instruction_pointer(registers));
        walk_load_registers(&scratch->stack.walk, registers);
        handle_probe(scratch, thread, site, condition_flags(registers));
    }

    if (began)
        count_hit(instruction_pointer(registers));
    account_overhead(scratch, thread, hit_cost_in(process, is_stepped), began);
    if (is_paced)
        pace_leave(thread, is_stepped);
    scratch_release(scratch);
}
