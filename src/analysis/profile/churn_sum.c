#include "analysis/profile/churn_sum.h"
#include "analysis/aggregator/churn.h"
#include "model/common_calls.h"

#include <stdlib.h>

struct common_sums {
    struct profile_sums *sums;
    struct stack *parts; /* one for each entry */
    struct table places; /* hash of how a part reads to its index, from 1 */
    struct calls scratch;
};

static struct profile_entry *common_entry(struct common_sums *churn, const struct stack *origin,
                                          const struct stack *freer)
{
    struct profile_sums *sums = churn->sums;
    struct stack *part = &churn->parts[sums->entries.count];

    *part = catalog_common_part(sums->catalog, freer, origin);

    size_t *place =
        table_put(&churn->places, catalog_part_hash(sums->catalog, part,
                                                    sums->request->split_threads, &churn->scratch));
    if (!*place) {
        array_add(&sums->entries)->stack = part;
        *place = sums->entries.count;
    }
    return &sums->entries.items[*place - 1];
}

static int by_value(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;

    return (one > other) - (one < other);
}

/* In a fixed order, so that equal entries come out the same however the table was filled. */
static uint64_t *sorted_keys(const struct table *pairs)
{
    uint64_t *keys = memory_new(pairs->count + 1, sizeof(*keys));
    size_t count = 0;

    table_each (slot, pairs)
        keys[count++] = table_key(pairs, slot);
    qsort(keys, count, sizeof(*keys), by_value);
    return keys;
}

struct stack *churn_sum(const struct aggregator *aggregator, struct profile_sums *sums)
{
    const struct catalog *catalog = aggregator->catalog;
    const struct profile_request *request = sums->request;
    struct common_sums churn = {.sums = sums, .places = TABLE_OF(size_t)};
    uint64_t *keys = sorted_keys(&aggregator->pairs);

    if (request->view == VIEW_CHURN)
        churn.parts = memory_new(aggregator->pairs.count + 1, sizeof(*churn.parts));
    for (size_t i = 0; i < aggregator->pairs.count; i++) {
        const struct churn_pair *pair = table_find(&aggregator->pairs, keys[i]);
        const struct stack *freer = catalog_stack(catalog, (uint32_t)(keys[i] >> 32));
        const struct stack *origin = catalog_stack(catalog, (uint32_t)keys[i]);

        if (!origin || !stack_filter_admits(&sums->stack_filter, origin))
            continue;

        struct profile_entry *sum =
            churn.parts ? common_entry(&churn, origin, freer)
                        : profile_sums_entry(sums, (size_t)(origin - catalog->stacks.items), false);
        quantity_add(&sum->amount, request->scope ? pair->in_call : pair->in_selection, 1);
        sum->estimate |= !request->scope && pair->estimate;
    }
    array_free(&churn.scratch.list);
    table_free(&churn.places);
    free(keys);
    return churn.parts;
}
