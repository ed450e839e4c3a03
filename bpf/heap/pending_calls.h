/* Each thread's pending calls of the allocator, which pair a call's end with its entry. */
#pragma once

#include "bpf/thread.h"
#include "bpf/unwind/rows.h"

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

    const struct pending_call *call = call_at(thread, thread->depth - 1);
    if (call->sp == sp || stack_height(thread, call->sp) > stack_height(thread, sp)) {
        if (!may_have_escaped(thread) || may_yet_return(scratch, call))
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
    if (thread->depth && call_at(thread, thread->depth - 1)->sp == sp && !may_have_escaped(thread))
        return;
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

    const struct pending_call *call = call_at(thread, thread->depth - 1);
    __u64 sp = scratch->stack.walk.registers[REGISTER_SP];
    if (call->cookie.flags & PROBE_MAY_THROW || call->sp - sp >= NESTED_CALL_BYTES ||
        !may_yet_return(scratch, call))
        return false;

    /* The pending call can be a wrapper's: the probes in the C library outlive an exec. */
    int caller = module_at(process->mappings, entry_return_address(&scratch->stack.walk));
    return !caller || caller == module_at(process->mappings, scratch->stack.walk.ip) ||
           caller == module_at(process->mappings, call->site);
}
