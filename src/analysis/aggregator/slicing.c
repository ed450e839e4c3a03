#include "analysis/aggregator/slicing.h"

#include <math.h>
#include <string.h>

static uint64_t length_of(const struct time_slice *first, const struct time_slice *last)
{
    return last->span.end_ns - first->span.start_ns;
}

/* Closes the gap that slice `index` leaves, and empties the last. */
static void remove_slice(void *slices, size_t size, size_t index)
{
    char *bytes = slices;

    memmove(bytes + index * size, bytes + (index + 1) * size, (MOST_SLICES - 1 - index) * size);
    memset(bytes + (MOST_SLICES - 1) * size, 0, size);
}

static void merge_heap_slices(struct heap_slice *own, const struct heap_slice *next)
{
    if (next->memory.ns)
        own->memory = next->memory;
    own->older_frees += next->older_frees;
    own->windows += next->windows;
    own->traced_change += next->traced_change;
}

/* Takes a slice out everywhere. What happened in it goes to the one before, if there is one. */
static void close_slice(struct aggregator *aggregator, size_t index)
{
    remove_slice(aggregator->sliced.slices, sizeof(struct time_slice), index);
    aggregator->sliced.count--;
    table_each (slot, &aggregator->children) {
        struct child_history *child = table_value(&aggregator->children, slot);

        remove_slice(child->slices, sizeof(*child->slices), index ? index - 1 : 0);
    }
    array_each (id, &aggregator->holders.list) {
        struct process_heap *heap = table_find(&aggregator->heaps, *id);

        if (index)
            merge_heap_slices(&heap->slices[index - 1], &heap->slices[index]);
        remove_slice(heap->slices, sizeof(*heap->slices), index);
        if (!aggregator->keeps_history)
            continue;
        array_each (stack, &heap->stacks.list) {
            const struct heap_stats *stats = aggregator->stacks.items[*stack].heap;

            if (!stats || !stats->history)
                continue;
            struct stack_slice *own = stats->history->slices;
            if (index) {
                seen_amount_add(&own[index - 1].born, own[index].born, 1);
                seen_amount_add(&own[index - 1].change, own[index].change, 1);
                own[index - 1].surviving = fmax(own[index - 1].surviving, own[index].surviving);
            }
            remove_slice(own, sizeof(*own), index);
        }
    }
}

static void merge_with_next(struct aggregator *aggregator, size_t index)
{
    struct time_slice *slices = aggregator->sliced.slices;

    slices[index].epochs.last = slices[index + 1].epochs.last;
    slices[index].span.end_ns = slices[index + 1].span.end_ns;
    close_slice(aggregator, index + 1);
}

void slicing_forget(struct aggregator *aggregator, uint64_t ns)
{
    const struct sliced_time *sliced = &aggregator->sliced;

    while (sliced->count > 1 && sliced->slices->span.end_ns + sliced->slices[1].stopped_ns <= ns)
        close_slice(aggregator, 0);
    array_each (id, &aggregator->holders.list) {
        struct process_heap *heap = table_find(&aggregator->heaps, *id);

        if (heap->span.start_ns < sliced->slices->span.start_ns)
            heap->span.start_ns = sliced->slices->span.start_ns;
        scan_history_forget(&heap->scans, heap->span.start_ns);
    }
}

static size_t shortest_pair(const struct time_slice *slices)
{
    size_t best = 0;

    for (size_t i = 1; i + 1 < MOST_SLICES; i++)
        if (length_of(&slices[i], &slices[i + 1]) < length_of(&slices[best], &slices[best + 1]))
            best = i;
    return best;
}

void slicing_advance(struct aggregator *aggregator, const struct epoch *epoch, bool stopped)
{
    struct sliced_time *sliced = &aggregator->sliced;
    uint64_t start_ns = epoch->start_ns - sliced->stopped_ns;

    if (stopped)
        sliced->stopped_ns += epoch->end_ns - epoch->start_ns;

    struct span span = {start_ns, epoch->end_ns - sliced->stopped_ns};
    if (sliced->count) {
        struct time_slice *last = &sliced->slices[sliced->count - 1];

        if (!length_of(last, last))
            last->stopped_ns = sliced->stopped_ns;
        if (stopped || !length_of(last, last) ||
            length_of(last, last) < length_of(sliced->slices, last) / MOST_SLICES) {
            last->epochs.last = epoch->number;
            last->span.end_ns = span.end_ns;
            return;
        }
    }
    if (sliced->count == MOST_SLICES)
        merge_with_next(aggregator, shortest_pair(sliced->slices));
    sliced->slices[sliced->count++] =
        (struct time_slice){{epoch->number, epoch->number}, span, sliced->stopped_ns};
}

void slicing_note_survivors(struct aggregator *aggregator, const struct process_heap *heap)
{
    array_each (group, &heap->survivors) {
        struct heap_stats *stats = aggregator->stacks.items[group->stack].heap;

        if (!stats)
            continue;
        if (!stats->history)
            stats->history = memory_new(1, sizeof(*stats->history));

        struct stack_history *history = stats->history;
        struct stack_slice *slice = &history->slices[aggregator->sliced.count - 1];
        if (history->epoch != aggregator->epoch)
            history->surviving = 0;
        history->epoch = aggregator->epoch;
        history->surviving += quantity_seen(group->quantity);
        slice->surviving = fmax(slice->surviving, history->surviving);
    }
}
