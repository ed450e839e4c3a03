/* Adds blocks and samples to the epoch's counters, or sends them through the ring. */
#pragma once

#include "bpf/processes.h"
#include "bpf/scratch.h"

enum change {
    CHANGE_ALLOCATED,
    CHANGE_FREED,
    CHANGE_FREED_TEMPORARY,
    CHANGE_UNTRACKED,
};

static const struct counter empty_counter;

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
        __u64 seen = READ_ONCE(*highest);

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
    __u64 seen = READ_ONCE(counter->peak_seen);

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
__noinline int count_by_stack(struct scratch *scratch, const struct block *block, __u32 metric,
                              __u32 change, __u64 peak)
{
    if (!scratch || !block)
        return 0;

    struct counter_key key = {
        .stack = block->stack,
        .epoch = scratch->epoch,
        .cohort = cohort_of(block->born, scratch->epoch),
        .metric = metric,
    };
    if (metric == METRIC_FREED_BY) {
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

    barrier_var(class);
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

    return process && block->born <= READ_ONCE(process->reset_epoch);
}

/* Counts a block's coming or going. An allocation that is not `tracked` never becomes live. */
__noinline int count_block(struct scratch *scratch, const struct block *block, __u32 change,
                           __u32 tracked)
{
    struct process_state *process = scratch && block ? process_at(scratch->slot) : NULL;
    if (!process)
        return 0;

    struct epoch_totals *totals = totals_of(scratch, process);
    __u64 peak = totals ? READ_ONCE(totals->peak) : 0;
    count_by_stack(scratch, block, change == CHANGE_UNTRACKED ? METRIC_UNTRACKED : METRIC_ALLOC,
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
        count_by_stack(scratch, block, METRIC_UNTRACKED, CHANGE_UNTRACKED, peak);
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
