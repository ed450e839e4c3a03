#include "account.h"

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

static void merge_with_next(struct ledger *ledger, size_t index)
{
    struct slice *slices = ledger->timeline.slices;

    slices[index].epochs.last = slices[index + 1].epochs.last;
    slices[index].span.end_ns = slices[index + 1].span.end_ns;
    remove_slice(slices, sizeof(*slices), index + 1);
    ledger->timeline.count--;
    array_each (account, &ledger->accounts) {
        if (!account->history)
            continue;
        struct stack_slice *own = account->history->slices;
        stock_add(&own[index].born, own[index + 1].born, 1);
        stock_add(&own[index].change, own[index + 1].change, 1);
        remove_slice(own, sizeof(*own), index + 1);
    }
    table_each (slot, &ledger->heaps) {
        struct heap_slice *own = ((struct heap *)table_value(&ledger->heaps, slot))->slices;

        if (own[index + 1].memory.rss) {
            own[index].memory = own[index + 1].memory;
            own[index].memory_ns = own[index + 1].memory_ns;
        }
        own[index].older_frees += own[index + 1].older_frees;
        own[index].traced_change += own[index + 1].traced_change;
        remove_slice(own, sizeof(*own), index + 1);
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

void history_advance(struct ledger *ledger, const struct epoch *epoch)
{
    struct timeline *timeline = &ledger->timeline;

    if (timeline->count) {
        struct slice *last = &timeline->slices[timeline->count - 1];

        if (length_of(last, last) < length_of(timeline->slices, last) / MOST_SLICES) {
            last->epochs.last = epoch->number;
            last->span.end_ns = epoch->end_ns;
            return;
        }
    }
    if (timeline->count == MOST_SLICES)
        merge_with_next(ledger, shortest_pair(timeline->slices));
    timeline->slices[timeline->count++] =
        (struct slice){{epoch->number, epoch->number}, {epoch->start_ns, epoch->end_ns}};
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
