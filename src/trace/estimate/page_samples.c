#include "trace/estimate/page_samples.h"

#include "trace/estimate/range_set.h"

#include <math.h>
#include <stdlib.h>

#define KEPT_BY_THINNING (MOST_PAGE_SAMPLES * 0.75)

struct page_samples {
    struct range_set touches;
    struct range_set mappings;
    /* By stack: the bytes of its touches whose pages have probably gone to others unseen. */
    struct table stale_bytes;
    uint64_t random;
};

struct page_samples *page_samples_new(uint64_t seed)
{
    struct page_samples samples = {RANGE_SET_OF(struct traced_touch),
                                   RANGE_SET_OF(struct traced_mapping), TABLE_OF(double), seed};

    return memory_copy(&samples, sizeof(samples));
}

void page_samples_free(struct page_samples *samples)
{
    if (!samples)
        return;
    range_set_free(&samples->touches);
    range_set_free(&samples->mappings);
    table_free(&samples->stale_bytes);
    free(samples);
}

static double bytes_of(const struct page_sample *sample)
{
    return (double)(sample->range.end - sample->range.start) * sample->weight;
}

struct stack_total {
    double count;
    double bytes;
};

static void add_to_total(void *item, void *totals)
{
    const struct page_sample *sample = item;
    struct stack_total *total = table_put(totals, sample->stack);

    total->count++;
    total->bytes += bytes_of(sample);
}

static struct table totals_by_stack(const struct range_set *set)
{
    struct table totals = TABLE_OF(struct stack_total);

    range_set_each(set, add_to_total, &totals);
    return totals;
}

/* How many each stack may keep. It is below 1 if there are very many stacks. */
static double find_quota(const struct table *totals)
{
    for (double quota = KEPT_BY_THINNING;;) {
        double kept = 0;

        table_each (slot, totals)
            kept += fmin(((const struct stack_total *)table_value(totals, slot))->count, quota);
        if (kept <= KEPT_BY_THINNING)
            return quota;
        quota *= 0.875;
    }
}

struct thinning {
    struct table totals;
    double quota;
    uint64_t *random;
    ARRAY(struct address_range) dropped;
};

static void keep_at_random(void *item, void *context)
{
    struct thinning *thinning = context;
    struct page_sample *sample = item;
    const struct stack_total *total = table_find(&thinning->totals, sample->stack);
    double chance = thinning->quota * bytes_of(sample) / total->bytes;

    if (total->count <= thinning->quota || chance >= 1)
        return;
    sample->weight = (float)(sample->weight / chance);
    if (random_unit(thinning->random) >= chance)
        *array_add(&thinning->dropped) = sample->range;
}

/* The stacks with the most samples lose some, and each keeps its expected bytes. */
static void thin_if_full(struct page_samples *samples, struct range_set *set)
{
    if (set->count < MOST_PAGE_SAMPLES)
        return;

    struct thinning thinning = {.totals = totals_by_stack(set), .random = &samples->random};
    thinning.quota = find_quota(&thinning.totals);
    range_set_each(set, keep_at_random, &thinning);
    array_each (range, &thinning.dropped)
        range_set_remove(set, *range, NULL, NULL);
    array_free(&thinning.dropped);
    table_free(&thinning.totals);
}

static bool has_touches(uint64_t stack, void *value, void *totals)
{
    (void)value;
    return table_find(totals, stack);
}

void page_samples_note_fault(struct page_samples *samples, struct address_range page,
                             uint32_t period)
{
    const struct page_sample *earlier = range_set_find(&samples->touches, page.start);

    /* Each fault that was not looked at is as likely to have taken a page from that stack. */
    if (earlier && period > 1)
        *(double *)table_put(&samples->stale_bytes, earlier->stack) +=
            bytes_of(earlier) * (period - 1);
    range_set_remove(&samples->touches, page, NULL, NULL);
    if (samples->stale_bytes.count >= 2UL * MOST_PAGE_SAMPLES) {
        struct table totals = totals_by_stack(&samples->touches);

        table_filter(&samples->stale_bytes, has_touches, &totals);
        table_free(&totals);
    }
}

void page_samples_add_touch(struct page_samples *samples, const struct traced_touch *touch)
{
    thin_if_full(samples, &samples->touches);
    range_set_add(&samples->touches, touch);
}

void page_samples_note_print(struct page_samples *samples, uint64_t address, uint64_t next_address,
                             uint16_t print)
{
    struct traced_touch *touch = range_set_find(&samples->touches, address);

    if (touch && touch->address == address) {
        touch->next_address = next_address;
        touch->print = print;
    }
}

void page_samples_add_mapping(struct page_samples *samples, const struct traced_mapping *mapping)
{
    range_set_remove(&samples->mappings, mapping->sample.range, NULL, NULL);
    thin_if_full(samples, &samples->mappings);
    range_set_add(&samples->mappings, mapping);
}

void page_samples_add_wish(struct page_samples *samples, const struct traced_mapping *mapping,
                           uint64_t own_bytes)
{
    struct address_range wanted = mapping->sample.range;

    wanted.start += own_bytes;
    if (!range_set_overlaps(&samples->mappings, wanted))
        page_samples_add_mapping(samples, mapping);
}

void page_samples_note_refusal(struct page_samples *samples, uint64_t start, uint32_t wish)
{
    const struct traced_mapping *mapping = range_set_find(&samples->mappings, start);

    if (mapping && mapping->wish == wish)
        range_set_remove(&samples->mappings, mapping->sample.range, NULL, NULL);
}

void page_samples_note_thread(struct page_samples *samples, const struct page_sample *start)
{
    struct traced_mapping *mapping = range_set_find(&samples->mappings, start->range.start);

    if (!mapping || mapping->sample.range.end > start->range.end)
        return;
    mapping->sample.stack = start->stack;
    mapping->block_end = 0;
    if (start->stack) {
        mapping->sample.weight *= start->weight / fmaxf(mapping->thread_weight, 1);
        mapping->thread_weight = start->weight;
    }
}

void page_samples_note_unmapping(struct page_samples *samples, struct address_range range)
{
    range_set_remove(&samples->touches, range, NULL, NULL);
    range_set_remove(&samples->mappings, range, NULL, NULL);
    /* A hole makes two of one. */
    thin_if_full(samples, &samples->mappings);
}

void page_samples_forget_mappings(struct page_samples *samples)
{
    range_set_free(&samples->mappings);
}

struct copying {
    const struct page_samples *samples;
    uint64_t before_ns;
    struct table totals;
    struct traced_pages *out;
};

static void copy_touch(void *item, void *context)
{
    const struct copying *copying = context;
    struct traced_touch touch = *(const struct traced_touch *)item;
    const double *stale = table_find(&copying->samples->stale_bytes, touch.sample.stack);

    if (stale) {
        const struct stack_total *total = table_find(&copying->totals, touch.sample.stack);

        touch.sample.weight *= (float)(1 - *stale / total->bytes);
    }
    if (touch.sample.time_ns < copying->before_ns && touch.sample.weight > 0)
        *array_add(&copying->out->touches) = touch;
}

static void copy_mapping(void *item, void *context)
{
    const struct copying *copying = context;
    const struct traced_mapping *mapping = item;

    if (mapping->sample.stack && mapping->sample.time_ns < copying->before_ns)
        *array_add(&copying->out->mappings) = *mapping;
}

void page_samples_copy(const struct page_samples *samples, uint64_t before_ns,
                       struct traced_pages *out)
{
    struct copying copying = {samples, before_ns, totals_by_stack(&samples->touches), out};

    range_set_each(&samples->touches, copy_touch, &copying);
    range_set_each(&samples->mappings, copy_mapping, &copying);
    table_free(&copying.totals);
}

static void list_stack(void *item, void *stacks)
{
    table_put(stacks, ((const struct page_sample *)item)->stack);
}

void page_samples_list_stacks(const struct page_samples *samples, struct table *stacks)
{
    range_set_each(&samples->touches, list_stack, stacks);
    range_set_each(&samples->mappings, list_stack, stacks);
}
