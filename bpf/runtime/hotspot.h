/* Gives the walk through HotSpot's code cache the running thread's memory. */
#pragma once

#include "bpf/unwind/send.h"
#include "bpf/unwind/walk.h"

#define HOTSPOT_FUNCTION __noinline
#include "bpf/unwind/hotspot_walk.h"

SHARED_INLINE struct hotspot_walk *hotspot_of(struct scratch *scratch)
{
    return &scratch->hotspot;
}

SHARED_INLINE struct walk *walk_of(struct scratch *scratch)
{
    return &scratch->stack.walk;
}

SHARED_INLINE bool hotspot_read(struct scratch *scratch UNUSED, __u64 address, void *out,
                                __u64 size)
{
    return !bpf_probe_read_user(out, size, (void *)address);
}

__noinline __u64 hotspot_stack_word(struct scratch *scratch, __u64 address)
{
    __u64 word = 0;

    return scratch && walk_read(scratch, address, &word) ? word : 0;
}

#define WAKES_PER_AGE 32
#define LONGEST_WAKE_PERIOD_NS 500000000

static __u64 hotspot_woke_ns;

/* User space names Java frames from the JVM's memory, so it must do that before the JVM exits or
 * unloads them. But nearly every sample of a large program is a new stack, and a wake-up costs more
 * than the sample. So samples wait for up to a small share of the JVM's life. */
static __always_inline bool hotspot_wakes(const struct scratch *scratch)
{
    if (!scratch->hotspot.has_frames)
        return false;
    if (scratch->heap == HEAP_STATE_COUNT && !(scratch->stack.flags & STACK_BY_THREAD))
        return true;

    __u64 now = bpf_ktime_get_ns(), waited = now - hotspot_woke_ns;
    if (waited < LONGEST_WAKE_PERIOD_NS &&
        waited * WAKES_PER_AGE < now - bpf_get_current_task_btf()->group_leader->start_time)
        return false;
    hotspot_woke_ns = now;
    return true;
}
