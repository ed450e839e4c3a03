/* The table of live blocks, and the counters that follow it. */
#pragma once

#include "maps.h"

enum change {
    CHANGE_ALLOCATED,
    CHANGE_FREED,
    CHANGE_FREED_TEMPORARY,
    CHANGE_UNTRACKED,
};

static const struct counter empty_counter;

/* On Linux 6.1, keys and values must be on the stack, not behind a global function's pointer.
 * Inserting can fail for a moment below capacity, until the CPU's free list has been refilled. */
static __always_inline long insert(void *map, const void *key, const void *value)
{
    long result = bpf_map_update_elem(map, key, value, BPF_NOEXIST);

    if (result == -ENOMEM || result == -EBUSY)
        result = bpf_map_update_elem(map, key, value, BPF_NOEXIST);
    return (int)result;
}

static __always_inline void *find_or_insert(void *map, const void *key, const void *initial)
{
    void *value = bpf_map_lookup_elem(map, key);

    if (value)
        return value;
    insert(map, key, initial);
    return bpf_map_lookup_elem(map, key);
}

static __always_inline struct epoch_totals *totals_of(struct scratch *scratch,
                                                      const struct process_state *process)
{
    __u64 key = (__u64)scratch->epoch << 32 | scratch->process;
    struct epoch_totals initial = {.peak = process->live};
    struct epoch_totals *totals = find_or_insert(&process_totals, &key, &initial);

    if (!totals) {
        scratch->losses[LOSS_TOTALS]++;
        control.table_is_full = true;
    }
    return totals;
}

#define RAISE_TRIES 8

/* A failed exchange means that another thread has raised it, so a few tries get very near. */
static __always_inline void raise_to(__u64 *highest, __u64 value)
{
    for (int i = 0; i < RAISE_TRIES; i++) {
        __u64 seen = FRESH(*highest);

        if (seen >= value || __sync_val_compare_and_swap(highest, seen, value) == seen)
            return;
    }
}

static __always_inline void bytes_add(struct bytes *bytes, const struct block *block)
{
    __sync_fetch_and_add(&bytes->blocks, 1);
    __sync_fetch_and_add(&bytes->requested, block->requested);
    __sync_fetch_and_add(&bytes->actual, block->actual);
}

static __always_inline void counter_change(struct counter *counter, const struct block *block,
                                           enum change change, __u64 peak)
{
    __u64 seen = FRESH(counter->peak_seen);

    if (peak > seen) {
        struct bytes net = {
            counter->allocated.blocks - counter->freed.blocks,
            counter->allocated.requested - counter->freed.requested,
            counter->allocated.actual - counter->freed.actual,
        };

        if (__sync_val_compare_and_swap(&counter->peak_seen, seen, peak) == seen)
            counter->at_peak = net;
    }
    bytes_add(change == CHANGE_ALLOCATED ? &counter->allocated : &counter->freed, block);
    if (change == CHANGE_FREED_TEMPORARY)
        bytes_add(&counter->temporary, block);
}

/* Counts by stack. What the table has no room for goes through the ring. */
__noinline int count_by_stack(struct scratch *scratch, const struct block *block, __u32 kind,
                              __u32 change, __u64 peak)
{
    if (!scratch || !block)
        return 0;

    struct counter_key key = {
        .stack = block->stack,
        .epoch = scratch->epoch,
        .cohort = cohort_of(block->born, scratch->epoch),
        .kind = kind,
    };
    if (kind == COUNTER_FREED_BY) {
        key.origin = key.stack;
        key.stack = scratch->stack.id;
    }

    struct counter *counter = find_or_insert(&counters, &key, &empty_counter);
    if (counter) {
        counter_change(counter, block, change, peak);
        return 0;
    }
    control.table_is_full = true;

    struct counter_event *event = &scratch->change;
    event->key = key;
    event->counter = (struct counter){};
    counter_change(&event->counter, block, change, peak);
    event_begin(&event->header, scratch, EVENT_COUNTER);
    if (bpf_ringbuf_output(&events, event, sizeof(*event), wakeup_flags()))
        scratch->losses[LOSS_COUNTS]++;
    return 0;
}

static const struct size_histogram empty_histogram;

static __always_inline void size_add(struct size_class *classes, __u64 size)
{
    __u64 class = size_class_of(size);

    opaque(class);
    if (class < SIZE_CLASSES) {
        classes[class].blocks++;
        classes[class].bytes += size;
    }
}

__noinline int count_size(struct scratch *scratch, __u64 requested, __u64 actual)
{
    if (!scratch)
        return 0;

    struct sizes_key key = {scratch->epoch, scratch->process, scratch->index};
    struct size_histogram *histogram = find_or_insert(&sizes, &key, &empty_histogram);
    if (!histogram) {
        scratch->losses[LOSS_TOTALS]++;
        return 0;
    }
    size_add(histogram->requested, requested);
    size_add(histogram->actual, actual);
    return 0;
}

static __always_inline bool is_from_before_reset(const struct scratch *scratch,
                                                 const struct block *block)
{
    struct process_state *process = settings.obeys_mallctl ? process_at(scratch->slot) : NULL;

    return process && block->born <= FRESH(process->reset_epoch);
}

/* Counts a block's coming or going. An allocation that is not `tracked` never becomes live. */
__noinline int count_block(struct scratch *scratch, const struct block *block, __u32 change,
                           __u32 tracked)
{
    struct process_state *process = scratch && block ? process_at(scratch->slot) : NULL;
    if (!process)
        return 0;

    struct epoch_totals *totals = totals_of(scratch, process);
    __u64 peak = totals ? FRESH(totals->peak) : 0;
    count_by_stack(scratch, block, change == CHANGE_UNTRACKED ? COUNTER_UNTRACKED : COUNTER_HEAP,
                   change, peak);
    /* A reset can have come since this run began. */
    __s64 bytes = is_from_before_reset(scratch, block) ? 0 : (__s64)block->actual;
    if (change != CHANGE_ALLOCATED) {
        __sync_fetch_and_add(&process->live, -bytes);
        return 0;
    }

    __s64 live = 0;
    count_size(scratch, block->requested, block->actual);
    if (tracked)
        live = __sync_fetch_and_add(&process->live, bytes) + bytes;
    else
        count_by_stack(scratch, block, COUNTER_UNTRACKED, CHANGE_UNTRACKED, peak);
    if (totals) {
        raise_to(&totals->peak, live > 0 ? live : 0);
        raise_to(&totals->largest_request, block->requested);
    }
    return 0;
}

__noinline int send_block(struct scratch *scratch, __u32 type, __u64 address,
                          const struct block *block, __u32 temporary)
{
    if (!scratch || !block)
        return 0;

    struct block_event event = {
        .address = address,
        .epoch = scratch->epoch,
        .temporary = temporary,
        .size_rule = scratch->size_rule,
        .block = *block,
    };
    event_begin(&event.header, scratch, type);
    if (bpf_ringbuf_output(&events, &event, sizeof(event), wakeup_flags()))
        scratch->losses[LOSS_COUNTS]++;
    return 0;
}

/* Tells a scan of the block table about a block that it may have missed. */
static __always_inline void report_block_gone(struct scratch *scratch, __u64 address,
                                              const struct block *block)
{
    if (FRESH(control.scanning))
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
