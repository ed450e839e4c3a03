/* Counts a free. That happens at its entry, before the address can go to another thread. */
#pragma once

#include "bpf/heap/blocks.h"
#include "bpf/heap/pending_calls.h"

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
__noinline int count_older_free(struct scratch *scratch, __u64 address)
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
        count_older_free(scratch, address);
    thread->last_freed = address;
    return 0;
}

/* Counts the old block of a realloc as freed, or puts it back into the table. */
__noinline int finish_old_block(struct scratch *scratch, struct thread *thread,
                                const struct pending_call *call, __u32 replaced)
{
    if (!scratch || !call || !call->pointer)
        return 0;
    if (!call->holds_old || is_from_before_reset(scratch, &call->old))
        return replaced ? count_older_free(scratch, call->pointer) : 0;
    if (replaced)
        return count_free(scratch, thread, call->pointer, &call->old);
    if (!block_put(scratch, call->pointer, &call->old))
        forget_block(scratch, call->pointer, &call->old);
    return 0;
}
