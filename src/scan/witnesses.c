#include "scan/witnesses.h"

#include <stdlib.h>
#include <sys/param.h>

#define ORDER(one, other) (((one) > (other)) - ((one) < (other)))

static int by_memory(const struct scan_witness *one, const struct scan_witness *other)
{
    return ORDER(one->kind, other->kind)     ?: ORDER(one->part, other->part)
           ?: ORDER(one->label, other->label) ?: ORDER(one->holder, other->holder)
           ?: ORDER(one->is_lost, other->is_lost);
}

static int by_memory_and_origin(const void *left, const void *right)
{
    const struct scan_witness *one = left, *other = right;

    return by_memory(one, other) ?: ORDER(one->origin, other->origin);
}

void witness_list_add(struct witness_list *witnesses, const struct scan_witness *term)
{
    uint64_t state =
        (uint64_t)term->origin << 32 | term->part << 8 | term->kind << 1 | term->is_lost;
    uint64_t key = random_next(&state) ^ ((uint64_t)term->holder << 32 | term->label);

    witnesses->places.value_size = sizeof(size_t);
    for (const size_t *place; (place = table_find(&witnesses->places, key)); key++) {
        struct scan_witness *known = &witnesses->list.items[*place];

        if (!by_memory_and_origin(known, term)) {
            known->count += term->count;
            known->bytes += term->bytes;
            return;
        }
    }
    *(size_t *)table_put(&witnesses->places, key) = witnesses->list.count;
    *array_add(&witnesses->list) = *term;
}

/* How many from `first` on are of the same kind of memory. */
static size_t run_length(const struct witness_list *witnesses, size_t first)
{
    const struct scan_witness *items = witnesses->list.items;
    size_t end = first + 1;

    while (end < witnesses->list.count && !by_memory(&items[first], &items[end]))
        end++;
    return end - first;
}

/* The most that each kind of memory may keep. */
static size_t find_quota(const struct witness_list *witnesses)
{
    size_t quota = MOST_WITNESSES;

    for (; quota > 1; quota = quota * 7 / 8) {
        size_t kept = 0;

        for (size_t first = 0, length; first < witnesses->list.count; first += length) {
            length = run_length(witnesses, first);
            kept += MIN(length, quota);
        }
        if (kept <= MOST_WITNESSES)
            break;
    }
    return quota;
}

/* The lesser ones are pooled until they reach the least size that is kept, and one of each pool is
 * drawn by its bytes. */
static void keep_sample(const struct scan_witness *run, size_t length, size_t quota,
                        struct scan *out)
{
    struct scan_witness drawn = {0};
    uint64_t total = 0, pooled = 0;

    for (size_t i = 0; i < length; i++)
        total += run[i].bytes;

    uint64_t least = length > quota ? total / quota + 1 : 0, random = total;
    for (size_t i = 0; i < length; i++) {
        if (run[i].bytes >= least) {
            *array_add(&out->witnesses) = run[i];
            continue;
        }
        pooled += run[i].bytes;
        if (random_unit(&random) * (double)pooled < (double)run[i].bytes)
            drawn = run[i];
        drawn.bytes = pooled;
        if (pooled >= least) {
            *array_add(&out->witnesses) = drawn;
            pooled = 0;
        }
    }
    if (pooled)
        *array_add(&out->witnesses) = drawn;
}

void witness_list_finish(struct witness_list *witnesses, struct scan *out)
{
    if (witnesses->list.count)
        qsort(witnesses->list.items, witnesses->list.count, sizeof(*witnesses->list.items),
              by_memory_and_origin);

    size_t quota = find_quota(witnesses);
    for (size_t first = 0, length; first < witnesses->list.count; first += length) {
        length = run_length(witnesses, first);
        keep_sample(&witnesses->list.items[first], length, quota, out);
    }
    witness_list_free(witnesses);
}

void witness_list_free(struct witness_list *witnesses)
{
    array_free(&witnesses->list);
    table_free(&witnesses->places);
}
