/* The table of live blocks, by process and address. */
#pragma once

#include "bpf/counters.h"
#include "bpf/overhead.h"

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

static __always_inline void *added_map(__u32 index)
{
    return bpf_map_lookup_elem(&added_blocks, &index);
}

/* Looks in the maps that have been added to the table. Sets `map` to the one that has the block. */
static __always_inline struct block *find_in_added(const struct block_key *key, void **map)
{
    for (__u32 i = 0; settings.block_table_grows && i < ADDED_BLOCK_MAPS; i++) {
        *map = added_map(i);
        if (!*map)
            break;

        struct block *found = bpf_map_lookup_elem(*map, key);
        if (found)
            return found;
    }
    return NULL;
}

static __always_inline bool insert_in_added(const struct block_key *key, const struct block *block)
{
    for (__u32 i = 0; settings.block_table_grows && i < ADDED_BLOCK_MAPS; i++) {
        void *map = added_map(i);

        if (map && !insert(map, key, block))
            return true;
    }
    return false;
}

/* Has user space add a map before the table is full. Returns true. */
static __always_inline bool note_new_block(const struct scratch *scratch)
{
    if (!settings.block_table_grows)
        return true;

    const struct process_state *process = process_at(scratch->slot);
    if (reaches(&control.blocks_alarm, __sync_fetch_and_add(&control.blocks, 1)) && process)
        send_alarm(scratch->slot, process);
    return true;
}

/* Returns whether the table took the block. */
__noinline int block_put(struct scratch *scratch, __u64 address, const struct block *block)
{
    if (!scratch || !block)
        return false;

    struct block_key key = {address, scratch->process};
    struct block value = *block;
    void *map;
    struct block *stale = find_in_added(&key, &map);
    if (!stale && !insert(&blocks, &key, &value))
        return note_new_block(scratch);

    stale = stale ?: bpf_map_lookup_elem(&blocks, &key);
    if (!stale && insert_in_added(&key, &value))
        return note_new_block(scratch);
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
    void *map = &blocks;
    if (!found)
        found = find_in_added(&key, &map);
    if (!found)
        return false;
    block_copy(block, found);
    report_block_gone(scratch, address, block);
    if (!bpf_map_delete_elem(map, &key) && settings.block_table_grows)
        __sync_fetch_and_sub(&control.blocks, 1);
    return !is_from_before_reset(scratch, block);
}
