#include "analysis/aggregator/churn.h"
#include "analysis/aggregator/cohort.h"

#include <stdlib.h>
#include <string.h>

void churn_add(struct aggregator *aggregator, const struct count *count)
{
    struct epoch_range born = {count->born_first, count->born_last};
    double share = count->metric == METRIC_CHURN ? 1 : range_share(born, aggregator->filter.epochs);

    if (!count->origin || share <= 0)
        return;

    struct pair *pair = table_put(&aggregator->pairs, (uint64_t)count->stack << 32 | count->origin);
    quantity_add(count->metric == METRIC_CHURN ? &pair->in_call : &pair->in_selection,
                 quantity_portion(quantity_of(count), share), 1);
    pair->estimate |= share < 1;
}

static bool has_both_stacks(uint64_t key, void *pair, void *catalog)
{
    (void)pair;
    return catalog_stack(catalog, (uint32_t)(key >> 32)) && catalog_stack(catalog, (uint32_t)key);
}

void churn_forget(struct aggregator *aggregator)
{
    table_filter(&aggregator->pairs, has_both_stacks, (void *)aggregator->catalog);
}

/* Without lines, only the address tells two call sites in a function apart. */
static bool is_same_site(const struct call *one, const struct call *other)
{
    return one->location == other->location ||
           (one->source.line && !memcmp(&one->source, &other->source, sizeof(one->source)));
}

/* How many calls from the root two stacks have in common. The last of them is the function in which
 * they part, and may be at another line in each. */
static size_t count_common(const struct calls *one, const struct calls *other)
{
    size_t common = 0;

    while (common < one->list.count && common < other->list.count) {
        const struct call *own = &one->list.items[one->list.count - 1 - common];
        const struct call *others = &other->list.items[other->list.count - 1 - common];

        if (own->source.function != others->source.function)
            break;
        common++;
        if (!is_same_site(own, others))
            break;
    }
    return common;
}

/* The `count` outermost calls of a stack. If there are none, the other may be to blame. */
static struct stack outer_part(const struct catalog *catalog, const struct stack *stack,
                               const struct stack *other, size_t count)
{
    struct stack part = *stack;
    size_t lines = 0;

    for (part.depth = 0; lines < count; part.depth++) {
        uint32_t location = stack->locations[stack->depth - 1 - part.depth];

        lines += catalog->locations.items[location - 1].line_count;
    }
    part.locations += stack->depth - part.depth;
    part.skipped = (uint8_t)(lines - count);
    part.is_part = true;
    if (!count && part.ending == STACK_WHOLE)
        part.ending = other->ending;
    return part;
}

struct stack catalog_common_part(const struct catalog *catalog, const struct stack *freeing,
                                 const struct stack *origin)
{
    struct calls own = {0}, others = {0};

    catalog_calls(catalog, origin, &own);
    catalog_calls(catalog, freeing, &others);

    struct stack part = outer_part(catalog, origin, freeing, count_common(&own, &others));
    array_free(&own.list);
    array_free(&others.list);
    return part;
}

struct cutter {
    struct profile_sums *sums;
    struct stack *parts; /* one for each entry */
    struct table places; /* hash of how a part reads to its index, from 1 */
    struct calls allocating;
    struct calls freeing;
};

static uint64_t reading_of(const struct cutter *cutter, const struct stack *part, size_t common)
{
    const struct calls *calls = &cutter->allocating;
    uint32_t identity[] = {part->process, part->scope, part->ending,
                           cutter->sums->request->split_threads ? (uint32_t)part->thread : 0};
    uint64_t key = hash_bytes(identity, sizeof(identity), 0);

    for (size_t i = calls->list.count - common; i < calls->list.count; i++) {
        const struct source_line *source = &calls->list.items[i].source;

        key ^= (uint64_t)source->function << 32 | source->line;
        key = random_next(&key) + source->file;
    }
    return key;
}

static struct profile_entry *common_entry(struct cutter *cutter, const struct stack *origin,
                                          const struct stack *freer)
{
    struct profile_sums *sums = cutter->sums;

    catalog_calls(sums->catalog, origin, &cutter->allocating);
    catalog_calls(sums->catalog, freer, &cutter->freeing);

    size_t common = count_common(&cutter->allocating, &cutter->freeing);
    struct stack *part = &cutter->parts[sums->entries.count];
    *part = outer_part(sums->catalog, origin, freer, common);

    size_t *place = table_put(&cutter->places, reading_of(cutter, part, common));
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

/* In a fixed order, so that equal entries come out the same way however the aggregator was filled.
 */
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
    struct cutter cutter = {.sums = sums, .places = TABLE_OF(size_t)};
    uint64_t *keys = sorted_keys(&aggregator->pairs);

    if (request->view == VIEW_CHURN)
        cutter.parts = memory_new(aggregator->pairs.count + 1, sizeof(*cutter.parts));
    for (size_t i = 0; i < aggregator->pairs.count; i++) {
        const struct pair *pair = table_find(&aggregator->pairs, keys[i]);
        const struct stack *freer = catalog_stack(catalog, (uint32_t)(keys[i] >> 32));
        const struct stack *origin = catalog_stack(catalog, (uint32_t)keys[i]);

        if (!origin || !stack_filter_admits(&sums->stack_filter, origin))
            continue;

        struct profile_entry *sum =
            cutter.parts
                ? common_entry(&cutter, origin, freer)
                : profile_sums_entry(sums, (size_t)(origin - catalog->stacks.items), false);
        quantity_add(&sum->amount, request->scope ? pair->in_call : pair->in_selection, 1);
        sum->estimate |= !request->scope && pair->estimate;
    }
    array_free(&cutter.allocating.list);
    array_free(&cutter.freeing.list);
    table_free(&cutter.places);
    free(keys);
    return cutter.parts;
}
