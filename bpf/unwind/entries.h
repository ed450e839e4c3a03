/* Gives the Python frames of a walk their places among the native ones. */
#pragma once

#include "bpf/unwind/mix.h"

SHARED_INLINE __u64 next_entry_index(const struct walk *walk)
{
    return (walk->next_entry - 1ULL) % MAX_FRAMES;
}

/* Follows each native step, which began at `sp`. */
SHARED_INLINE void walk_place_entry(struct walk *walk, __u64 sp)
{
    __u64 *entry = &walk->frames[next_entry_index(walk)];
    __u64 address = ENTRY_ADDRESS(*entry), next = ENTRY_NEXT(*entry);

    if (!walk->next_entry || address < sp || address >= walk->registers[REGISTER_SP])
        return;
    walk->next_entry = next ? next + 1 : 0;
    walk->hash = walk_mix(walk->hash, TAG_PLACED);
    *entry = TAGGED(TAG_PLACED, walk->depth - 1);
}
