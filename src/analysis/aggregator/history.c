#include "analysis/aggregator/stack_stats.h"

#include <math.h>
#include <string.h>

static uint64_t length_of(const struct slice *first, const struct slice *last)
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
    own->samples += next->samples;
    own->traced_change += next->traced_change;
}

/* Takes a slice out everywhere. What happened in it goes to the one before, if there is one. */
static void close_slice(struct aggregator *aggregator, size_t index)
{
    remove_slice(aggregator->timeline.slices, sizeof(struct slice), index);
    aggregator->timeline.count--;
    array_each (id, &aggregator->holders.list) {
        struct heap *heap = table_find(&aggregator->heaps, *id);

        if (index)
            merge_heap_slices(&heap->slices[index - 1], &heap->slices[index]);
        remove_slice(heap->slices, sizeof(*heap->slices), index);
        if (!aggregator->keeps_history)
            continue;
        array_each (stack, &heap->stacks.list) {
            const struct account *account = aggregator->books.items[*stack].heap;

            if (!account || !account->history)
                continue;
            struct stack_slice *own = account->history->slices;
            if (index) {
                stock_add(&own[index - 1].born, own[index].born, 1);
                stock_add(&own[index - 1].change, own[index].change, 1);
                own[index - 1].surviving = fmax(own[index - 1].surviving, own[index].surviving);
            }
            remove_slice(own, sizeof(*own), index);
        }
    }
}

static void merge_with_next(struct aggregator *aggregator, size_t index)
{
    struct slice *slices = aggregator->timeline.slices;

    slices[index].epochs.last = slices[index + 1].epochs.last;
    slices[index].span.end_ns = slices[index + 1].span.end_ns;
    close_slice(aggregator, index + 1);
}

void history_forget(struct aggregator *aggregator, uint64_t ns)
{
    const struct timeline *timeline = &aggregator->timeline;

    while (timeline->count > 1 &&
           timeline->slices->span.end_ns + timeline->slices[1].stopped_ns <= ns)
        close_slice(aggregator, 0);
    array_each (id, &aggregator->holders.list) {
        struct heap *heap = table_find(&aggregator->heaps, *id);

        if (heap->span.start_ns < timeline->slices->span.start_ns)
            heap->span.start_ns = timeline->slices->span.start_ns;
    }
}

static size_t shortest_pair(const struct slice *slices)
{
    size_t best = 0;

    for (size_t i = 1; i + 1 < MOST_SLICES; i++)
        if (length_of(&slices[i], &slices[i + 1]) < length_of(&slices[best], &slices[best + 1]))
            best = i;
    return best;
}

void history_advance(struct aggregator *aggregator, const struct epoch *epoch, bool stopped)
{
    struct timeline *timeline = &aggregator->timeline;
    uint64_t start_ns = epoch->start_ns - timeline->stopped_ns;

    if (stopped)
        timeline->stopped_ns += epoch->end_ns - epoch->start_ns;

    struct span span = {start_ns, epoch->end_ns - timeline->stopped_ns};
    if (timeline->count) {
        struct slice *last = &timeline->slices[timeline->count - 1];

        if (!length_of(last, last))
            last->stopped_ns = timeline->stopped_ns;
        if (stopped || !length_of(last, last) ||
            length_of(last, last) < length_of(timeline->slices, last) / MOST_SLICES) {
            last->epochs.last = epoch->number;
            last->span.end_ns = span.end_ns;
            return;
        }
    }
    if (timeline->count == MOST_SLICES)
        merge_with_next(aggregator, shortest_pair(timeline->slices));
    timeline->slices[timeline->count++] =
        (struct slice){{epoch->number, epoch->number}, span, timeline->stopped_ns};
}

void history_note_survivors(struct aggregator *aggregator, const struct heap *heap)
{
    array_each (group, &heap->survivors) {
        struct account *account = aggregator->books.items[group->stack].heap;

        if (!account)
            continue;
        if (!account->history)
            account->history = memory_new(1, sizeof(*account->history));

        struct stack_history *history = account->history;
        struct stack_slice *slice = &history->slices[aggregator->timeline.count - 1];
        if (history->epoch != aggregator->epoch)
            history->surviving = 0;
        history->epoch = aggregator->epoch;
        history->surviving += stock_of(group->quantity).seen;
        slice->surviving = fmax(slice->surviving, history->surviving);
    }
}

/* Frees whose births span several slices come out of those that hold such blocks. */
static void take_across(struct stack_history *history, const struct timeline *timeline,
                        struct epoch_range born, struct stock stock)
{
    double shares[MOST_SLICES], candidates = 0;

    for (size_t i = 0; i < timeline->count; i++) {
        shares[i] =
            fmax(history->slices[i].born.seen, 0) * range_share(timeline->slices[i].epochs, born);
        candidates += shares[i];
    }
    if (candidates <= 0)
        return;

    double selected =
        range_share(born, (struct epoch_range){timeline->slices->epochs.first, UINT32_MAX});
    for (size_t i = 0; i < timeline->count; i++)
        stock_add(&history->slices[i].born, stock, -selected * shares[i] / candidates);
}

void history_move(struct stack_history *history, const struct timeline *timeline,
                  struct epoch_range born, struct stock stock, int sign)
{
    size_t index = timeline->count - 1;

    while (index && timeline->slices[index].epochs.first > born.last)
        index--;
    if (timeline->slices[index].epochs.first <= born.first)
        stock_add(&history->slices[index].born, stock, sign);
    else if (sign < 0)
        take_across(history, timeline, born, stock);
    else
        for (size_t i = 0; i <= index; i++)
            stock_add(&history->slices[i].born, stock,
                      range_share(born, timeline->slices[i].epochs));
}

void history_add(struct stack_history *sum, const struct stack_history *term)
{
    for (size_t i = 0; i < MOST_SLICES; i++) {
        stock_add(&sum->slices[i].born, term->slices[i].born, 1);
        stock_add(&sum->slices[i].change, term->slices[i].change, 1);
        sum->slices[i].surviving += term->slices[i].surviving;
    }
}
