#include "analysis/aggregator/scan_history.h"

#include <stdlib.h>
#include <string.h>

/* Names are numbered anew once they are forgotten, so keys come from their text. */
static uint64_t key_of_frame(const struct catalog *catalog, uint32_t id, bool at_root)
{
    const struct stack *stack = id ? catalog_stack(catalog, id) : NULL;

    if (!stack || !stack->depth)
        return 1;

    const struct location *location =
        &catalog->locations.items[stack->locations[at_root ? stack->depth - 1 : 0] - 1];
    const char *name =
        catalog_name(catalog, catalog->lines.items[location->first_line].function) ?: "";
    return hash_bytes(name, strlen(name), 0) | 1;
}

static uint64_t key_of_parent(const struct catalog *catalog, uint32_t holder)
{
    const struct stack *path = holder ? catalog_stack(catalog, holder) : NULL;

    return path && path->depth > 2
               ? hash_bytes(path->locations + 1, (path->depth - 1) * sizeof(*path->locations), 0)
               : 0;
}

/* Every key lies above the parts of RSS, which are places too. */
static uint64_t key_of_kind(uint64_t label, uint32_t holder, bool is_lost)
{
    uint64_t facts[] = {label, is_lost ? UINT64_MAX : holder};

    return hash_bytes(facts, sizeof(facts), 0) | 1ULL << 63;
}

static int by_root(const void *left, const void *right)
{
    const struct scanned_kind *one = left, *other = right;

    if (one->root != other->root)
        return one->root > other->root ? 1 : -1;
    return (one->key > other->key) - (one->key < other->key);
}

static void read_kinds(const struct catalog *catalog, const struct scan *scan,
                       struct scan_reading *out)
{
    struct table places = TABLE_OF(size_t);

    array_each (sum, &scan->named) {
        uint64_t label = key_of_frame(catalog, sum->stack, false);
        uint64_t key = key_of_kind(label, sum->holder, sum->is_lost);
        size_t *place = table_put(&places, key);

        if (!*place) {
            *array_add(&out->kinds) = (struct scanned_kind){
                sum->is_lost ? ROOT_LOST : key_of_frame(catalog, sum->holder, true), label,
                key_of_parent(catalog, sum->holder), key, .holder = sum->holder};
            *place = out->kinds.count;
        }

        struct scanned_kind *kind = &out->kinds.items[*place - 1];
        kind->total.blocks += sum->total.blocks;
        kind->total.bytes += sum->total.bytes;
        kind->resident += sum->resident;
        kind->certain += sum->is_certain ? sum->total.bytes : 0;
        if (!sum->origin)
            kind->nameless = sum->stack;
    }
    table_free(&places);
    if (out->kinds.count)
        qsort(out->kinds.items, out->kinds.count, sizeof(*out->kinds.items), by_root);
}

static int by_place(const void *left, const void *right)
{
    const struct scanned_witness *one = left, *other = right;

    if (one->place != other->place)
        return one->place > other->place ? 1 : -1;
    return (one->key > other->key) - (one->key < other->key);
}

static void read_witnesses(const struct catalog *catalog, const struct scan *scan,
                           struct scan_reading *out)
{
    array_each (witness, &scan->named_witnesses) {
        uint64_t place = witness->part != PART_IN_USE
                             ? witness->part
                             : key_of_kind(key_of_frame(catalog, witness->label, false),
                                           witness->holder, witness->is_lost);
        uint64_t facts[] = {place, witness->kind, witness->origin};

        *array_add(&out->witnesses) = (struct scanned_witness){hash_bytes(facts, sizeof(facts), 0),
                                                               place,
                                                               witness->kind,
                                                               witness->origin,
                                                               witness->count,
                                                               witness->bytes};
    }
    if (out->witnesses.count)
        qsort(out->witnesses.items, out->witnesses.count, sizeof(*out->witnesses.items), by_place);
}

static void remove_reading(struct scan_history *history, size_t index)
{
    struct scan_reading *reading = &history->readings.items[index];

    scan_summary_clear(&reading->summary);
    array_free(&reading->kinds);
    array_free(&reading->witnesses);
    memmove(reading, reading + 1, (--history->readings.count - index) * sizeof(*reading));
}

/* The inner reading that leaves the smallest gap. */
static size_t least_needed(const struct scan_history *history)
{
    const struct scan_reading *readings = history->readings.items;
    size_t best = 1;

    for (size_t i = 2; i + 1 < history->readings.count; i++)
        if (readings[i + 1].seconds - readings[i - 1].seconds <
            readings[best + 1].seconds - readings[best - 1].seconds)
            best = i;
    return best;
}

void scan_history_add(struct scan_history *history, const struct catalog *catalog,
                      const struct scan *scan, uint64_t start_ns)
{
    double seconds = (double)scan->taken_ns / NS_PER_S;
    size_t count = history->readings.count;

    if (scan->summary.depth < SCAN_CENSUS || !scan->named.count ||
        (count && seconds <= history->readings.items[count - 1].seconds))
        return;
    if (!count)
        history->unscanned_seconds = seconds - (double)start_ns / NS_PER_S;

    struct scan_reading *reading = array_add(&history->readings);
    reading->seconds = seconds;
    reading->summary = scan_summary_copy(&scan->summary);
    read_kinds(catalog, scan, reading);
    read_witnesses(catalog, scan, reading);
    if (history->readings.count > MOST_SCAN_READINGS)
        remove_reading(history, least_needed(history));
}

void scan_history_forget(struct scan_history *history, uint64_t ns)
{
    double seconds = (double)ns / NS_PER_S;

    while (history->readings.count > 2 && history->readings.items[1].seconds < seconds)
        remove_reading(history, 1);
    history->first_is_forgotten =
        history->readings.count > 1 && history->readings.items->seconds < seconds;
}

void scan_history_clear(struct scan_history *history)
{
    while (history->readings.count)
        remove_reading(history, history->readings.count - 1);
    array_free(&history->readings);
    *history = (struct scan_history){0};
}

struct witness_run witnesses_at(const struct scan_reading *reading, uint64_t place)
{
    size_t first = array_count_while(witness, &reading->witnesses, witness->place < place);
    size_t end = array_count_while(witness, &reading->witnesses, witness->place <= place);

    return (struct witness_run){end > first ? reading->witnesses.items + first : NULL, end - first};
}
