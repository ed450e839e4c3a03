/* The table of live blocks, by process and address. */
#pragma once

#include "bpf/counters.h"

/* Tells a scan of the block table about a block that it may have missed. */
static __always_inline void report_block_gone(struct scratch *scratch, __u64 address,
                                              const struct block *block)
{
    if (READ_ONCE(control.scanning))
        send_block(scratch, EVENT_BLOCK_GONE, address, block, false);
}

/* A block leaves the table that the process has not been seen to free. */
static __always_inline void forget_block(struct scratch *scratch, __u64 address,
                                         const struct block *block)
{
    if (scratch->heap == HEAP_STATE_SAMPLE)
        send_block(scratch, EVENT_FREED, address, block, false);
    else
        count_block(scratch, block, CHANGE_UNTRACKED, true);
}

static __always_inline void block_copy(struct block *to, const struct block *from)
{
    __builtin_memcpy(to, from, SHORT_BLOCK_BYTES);
    if (settings.has_scopes)
        to->call = from->call;
}

/* Returns whether the table took the block. */
__noinline int block_put(struct scratch *scratch, __u64 address, const struct block *block)
{
    if (!scratch || !block)
        return false;

    struct block_key key = {address, scratch->process};
    struct block value = *block;
    long result = insert(&blocks, &key, &value);
    if (!result)
        return true;

    struct block *stale = bpf_map_lookup_elem(&blocks, &key);
    if (!stale) {
        scratch->losses[LOSS_BLOCKS]++;
        return false;
    }
    block_copy(&value, stale);
    block_copy(stale, block);
    scratch->losses[LOSS_FREES]++;
    report_block_gone(scratch, address, &value);
    if (!is_from_before_reset(scratch, &value))
        forget_block(scratch, address, &value);
    return true;
}

/* Removes a block before the allocator can hand its address to another thread. */
__noinline int block_take(struct scratch *scratch, __u64 address, struct block *block)
{
    if (!scratch || !block)
        return false;

    struct block_key key = {address, scratch->process};
    struct block *found = bpf_map_lookup_elem(&blocks, &key);
    if (!found)
        return false;
    block_copy(block, found);
    report_block_gone(scratch, address, block);
    bpf_map_delete_elem(&blocks, &key);
    return !is_from_before_reset(scratch, block);
}
