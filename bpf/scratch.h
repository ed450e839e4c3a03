/* The claim on a scratch area that every run begins with, and the events that a run sends. */
#pragma once

#include "bpf/maps.h"

#define CLAIM_TRIES 128
#define AREAS_PER_CPU 4

static __always_inline bool try_to_claim(__u32 index)
{
    struct scratch *scratch = bpf_map_lookup_elem(&scratch_areas, &index);

    return scratch && !READ_ONCE(scratch->claimed) &&
           !__sync_val_compare_and_swap(&scratch->claimed, 0, 1);
}

struct area_search {
    __u32 first;
    __u32 found;
};

static long try_area(__u32 step, struct area_search *search)
{
    __u32 index = (search->first + step) & (settings.scratch_areas - 1);

    if (!try_to_claim(index))
        return 0;
    search->found = index;
    return 1;
}

/* The CPU's first area is taken only if a run has been preempted or interrupted there. */
__noinline int claim_index(void)
{
    __u32 first = bpf_get_smp_processor_id() * AREAS_PER_CPU & (settings.scratch_areas - 1);
    if (try_to_claim(first))
        return (int)first;

    struct area_search search = {.first = first, .found = -1};
    bpf_loop(CLAIM_TRIES, try_area, &search, 0);
    return (int)search.found;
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
    /* A stop pauses before it cuts, and a window is prepared before `heap` opens it. */
    load_barrier(&scratch->barrier);
    scratch->paused = READ_ONCE(process->paused);
    scratch->has_freed = scratch->open_depth = scratch->scope = scratch->call = scratch->open_sp =
        0;
    scratch->buffer_size = 0;
    scratch->thread = bpf_get_current_task_btf()->pid;
    return scratch;
}

/* Either store tells user space that the run's counts are there. The next run needs the first. */
static __always_inline void scratch_release(struct scratch *scratch)
{
    STORE_RELEASE(scratch->runs, scratch->runs + 1);
    STORE_RELEASE(scratch->claimed, 0);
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
