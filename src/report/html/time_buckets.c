#include "report/html/time_buckets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In cells, by what they add to the file. */
#define LOAD_OF_ESTIMATE 2
#define LOAD_OF_SCOPE 24
/* Epochs of one length differ a little, and should still be grouped evenly. */
#define FULL 0.9

static struct time_bucket *open_bucket(const struct time_buckets *buckets)
{
    return &buckets->list.items[time_buckets_now(buckets)];
}

static void begin_bucket(struct time_buckets *buckets)
{
    array_add(&buckets->list)->scopes = TABLE_OF(struct scope_total);
}

static void bucket_free(struct time_bucket *bucket)
{
    array_free(&bucket->cells);
    table_free(&bucket->scopes);
}

void time_buckets_init(struct time_buckets *buckets, size_t most_buckets, size_t most_load)
{
    *buckets = (struct time_buckets){
        .most_buckets = most_buckets, .most_load = most_load, .places = TABLE_OF(uint32_t)};
    begin_bucket(buckets);
}

void time_buckets_free(struct time_buckets *buckets)
{
    array_each (bucket, &buckets->list)
        bucket_free(bucket);
    array_free(&buckets->list);
    table_free(&buckets->places);
}

static bool cell_is_empty(const struct cell *cell)
{
    for (size_t i = 0; i < CELL_VALUES; i++)
        if (cell->values[i] != 0)
            return false;
    return true;
}

uint32_t time_buckets_find(const struct time_buckets *buckets, uint32_t epoch)
{
    /* An open bucket that has no epoch yet has no first one. */
    if (open_bucket(buckets)->epochs.last && epoch >= open_bucket(buckets)->epochs.first)
        return time_buckets_now(buckets);
    return (uint32_t)array_count_while(
        bucket, &buckets->list, bucket->epochs.last < epoch && bucket != open_bucket(buckets));
}

static bool fills_grain(const struct time_buckets *buckets, const struct time_bucket *first,
                        const struct time_bucket *last)
{
    double ns = span_seconds((struct span){first->span.start_ns, last->span.end_ns}) * NS_PER_S;
    double epochs = (double)(last->epochs.last - first->epochs.first) + 1;

    return buckets->grain_epochs == 0 ||
           ns / buckets->grain_ns + epochs / buckets->grain_epochs >= FULL;
}

bool time_buckets_is_full(const struct time_buckets *buckets)
{
    return !time_buckets_now(buckets) ||
           fills_grain(buckets, open_bucket(buckets), open_bucket(buckets));
}

void time_buckets_extend(struct time_buckets *buckets, const struct epoch *epoch)
{
    struct time_bucket *bucket = open_bucket(buckets);

    if (!bucket->epochs.last) {
        bucket->epochs.first = time_buckets_now(buckets) ? epoch->number : 0;
        bucket->span.start_ns = epoch->start_ns;
    }
    bucket->epochs.last = epoch->number;
    bucket->span.end_ns = epoch->end_ns;
}

void time_buckets_add(struct time_buckets *buckets, const struct cell *cell)
{
    struct time_bucket *bucket = open_bucket(buckets);
    const char *rules = cell_definition_of(cell->key.kind).rules;
    /* A detail is the index of a bucket, a class of sizes or a scope, and so is small. */
    uint64_t key = (uint64_t)cell->key.row << 32 | cell->key.detail << 8 | cell->key.kind;
    uint32_t *place = table_put(&buckets->places, key);

    if (!*place) {
        *array_add(&bucket->cells) = *cell;
        *place = (uint32_t)bucket->cells.count;
        return;
    }

    double *sum = bucket->cells.items[*place - 1].values;
    for (size_t i = 0; rules[i]; i++) {
        if (rules[i] == '+')
            sum[i] += cell->values[i];
        else
            sum[i] = rules[i] == '^' ? fmax(sum[i], cell->values[i]) : cell->values[i];
    }
}

void time_buckets_add_scope(struct time_buckets *buckets, uint32_t process,
                            const struct scope_total *total)
{
    uint64_t key = (uint64_t)process << 32 | total->scope;

    scope_total_add(table_put(&open_bucket(buckets)->scopes, key), total);
}

static int in_order(const void *left, const void *right)
{
    const struct cell *one = left, *other = right;

    if (one->key.kind != other->key.kind)
        return one->key.kind < other->key.kind ? -1 : 1;
    if (one->key.row != other->key.row)
        return one->key.row < other->key.row ? -1 : 1;
    return (one->key.detail > other->key.detail) - (one->key.detail < other->key.detail);
}

static void seal(struct time_buckets *buckets)
{
    struct time_bucket *bucket = open_bucket(buckets);
    struct cell *cells = bucket->cells.items;
    size_t kept = 0;

    array_each (cell, &bucket->cells) {
        /* Only in a sum does a cell of zeroes say nothing. */
        if (cell_is_empty(cell) && !strpbrk(cell_definition_of(cell->key.kind).rules, "=^"))
            continue;
        buckets->load += cell->values[VALUE_SAMPLES] != 0 ? LOAD_OF_ESTIMATE : 1;
        cells[kept++] = *cell;
    }
    buckets->load += LOAD_OF_SCOPE * bucket->scopes.count;
    if (kept)
        qsort(cells, kept, sizeof(*cells), in_order);
    bucket->cells.items = memory_resize(cells, kept + 1, sizeof(*cells));
    bucket->cells.count = bucket->cells.capacity = kept;
    table_free(&buckets->places);
}

/* Among the buckets that are to become one, that in which a process or a scope went highest. */
struct highest {
    double height;
    uint32_t index;
};

static void consider(struct table *choices, uint64_t key, uint32_t index, double height)
{
    struct highest *highest = table_put(choices, key);

    if (!highest->index || height > highest->height)
        *highest = (struct highest){height, index};
}

static uint32_t highest_of(const struct table *choices, uint32_t process, uint32_t scope)
{
    const struct highest *highest = table_find(choices, (uint64_t)process << 32 | scope);

    return highest ? highest->index : 0;
}

static void carry_over(struct time_buckets *buckets, const struct table *choices,
                       const uint32_t *indexes, uint32_t index, struct cell cell)
{
    struct cell_key key = cell.key;

    if ((key.kind == METRIC_AT_PEAK || key.kind == METRIC_CALL_PEAK) &&
        index != highest_of(choices, key.process, key.detail))
        return;
    if (cell_is_by_birth(key.kind))
        cell.key.detail = indexes[key.detail];
    time_buckets_add(buckets, &cell);
    /* The way to the peak now leads through this bucket too. */
    if (key.kind == CELL_LIVE && index < highest_of(choices, key.process, 0)) {
        cell.key = (struct cell_key){METRIC_AT_PEAK, key.process, key.row, 0};
        cell.values[VALUE_EXTRA] = 0;
        time_buckets_add(buckets, &cell);
    }
}

/* Moves the old buckets from `first` to `last` into a new one. */
static void merge_group(struct time_buckets *buckets, struct time_bucket *old,
                        const uint32_t *indexes, uint32_t first, uint32_t last)
{
    struct table choices = TABLE_OF(struct highest);

    begin_bucket(buckets);
    open_bucket(buckets)->epochs =
        (struct epoch_range){old[first].epochs.first, old[last].epochs.last};
    open_bucket(buckets)->span = (struct span){old[first].span.start_ns, old[last].span.end_ns};
    for (uint32_t index = first; index <= last; index++) {
        array_each (cell, &old[index].cells)
            if (cell->key.kind == CELL_HEIGHT)
                consider(&choices, (uint64_t)cell->key.row << 32, index, cell->values[0]);
        table_each (slot, &old[index].scopes) {
            const struct scope_total *total = table_value(&old[index].scopes, slot);
            uint64_t key = table_key(&old[index].scopes, slot);

            consider(&choices, key, index, (double)total->figures.peak);
            time_buckets_add_scope(buckets, (uint32_t)(key >> 32), total);
        }
    }
    for (uint32_t index = first; index <= last; index++) {
        array_each (cell, &old[index].cells)
            carry_over(buckets, &choices, indexes, index, *cell);
        bucket_free(&old[index]);
    }
    seal(buckets);
    table_free(&choices);
}

/* Leaves about half as many buckets. */
static uint32_t *coarsen(struct time_buckets *buckets)
{
    struct time_bucket *old = buckets->list.items;
    uint32_t count = (uint32_t)buckets->list.count, first = 1;
    uint32_t *indexes = memory_new(count, sizeof(*indexes));
    double wanted = floor((count - 1) / 2.0);
    struct span whole = {old[1].span.start_ns, old[count - 1].span.end_ns};

    buckets->grain_ns = fmax(2 * span_seconds(whole) * NS_PER_S / wanted, 1);
    buckets->grain_epochs = 2 * ((double)old[count - 1].epochs.last - old[0].epochs.last) / wanted;
    buckets->list = (__typeof__(buckets->list)){0};
    *array_add(&buckets->list) = old[0];
    buckets->load = 0;
    for (uint32_t index = 1; index < count; index++) {
        indexes[index] = (uint32_t)buckets->list.count;
        if (index + 1 == count || fills_grain(buckets, &old[first], &old[index])) {
            merge_group(buckets, old, indexes, first, index);
            first = index + 1;
        }
    }
    free(old);
    return indexes;
}

uint32_t *time_buckets_close(struct time_buckets *buckets)
{
    uint32_t count = time_buckets_now(buckets), *indexes = NULL;

    seal(buckets);
    /* Merging cannot shrink what came before the selection. */
    if (!count)
        buckets->load = 0;
    if (count > 1 && (count > buckets->most_buckets || buckets->load > buckets->most_load))
        indexes = coarsen(buckets);
    begin_bucket(buckets);
    return indexes;
}
