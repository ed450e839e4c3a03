/* The claim on a scratch area that every run begins with, and the events that a run sends. */
#pragma once

#include "bpf/maps.h"

#define CLAIM_TRIES 128

__noinline int claim_index(void)
{
    __u32 first = bpf_get_smp_processor_id() * 4;

    for (__u32 i = 0; i < CLAIM_TRIES; i++) {
        __u32 index = (first + i) & (settings.scratch_areas - 1);
        struct scratch *scratch = bpf_map_lookup_elem(&scratch_areas, &index);

        if (scratch && !READ_ONCE(scratch->claimed) &&
            !__sync_val_compare_and_swap(&scratch->claimed, 0, 1))
            return (int)index;
    }
    return -1;
}

/* The epoch is read after the claim. So once user space has advanced the epoch and has seen each
 * claim end, nothing more is counted in the old one. */
static __always_inline struct scratch *scratch_claim(__u32 slot,
                                                     const struct process_state *process)
{
    __u32 index = claim_index();
    struct scratch *scratch = bpf_map_lookup_elem(&scratch_areas, &index);

    if (!scratch) {
        __sync_fetch_and_add(&control.losses[LOSS_CALLS], 1);
        return NULL;
    }
    scratch->index = index;
    scratch->slot = slot;
    scratch->process = process->id;
    scratch->heap = READ_ONCE(process->heap);
    scratch->epoch = READ_ONCE(control.epoch);
    /* After the epoch, since a stop pauses before it cuts. */
    scratch->paused = READ_ONCE(process->paused);
    scratch->has_freed = scratch->open_depth = scratch->scope = scratch->call = scratch->open_sp =
        0;
    scratch->buffer_size = 0;
    scratch->thread = bpf_get_current_task_btf()->pid;
    return scratch;
}

static __always_inline void scratch_release(struct scratch *scratch)
{
    barrier();
    WRITE_ONCE(scratch->runs, scratch->runs + 1);
    WRITE_ONCE(scratch->claimed, 0);
}

static __always_inline void event_begin(struct event_header *header, const struct scratch *scratch,
                                        enum event_type type)
{
    header->type = type;
    header->slot = scratch->slot;
    header->process = scratch->process;
    header->time = bpf_ktime_get_ns();
}

static __always_inline __u64 ring_backlog(void)
{
    return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
}

/* Waking user space costs more than the event, so it waits until the ring begins to fill. */
static __always_inline __u64 wakeup_flags(void)
{
    return ring_backlog() > settings.ring_size / 16 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}
