#include "trace/estimate/weights.h"

#include <math.h>

struct sample_weight weight_of_sample(uint64_t requested, uint64_t mean_bytes)
{
    double weight = -1 / expm1(-fmax((double)requested, 1) / (double)mean_bytes);

    return (struct sample_weight){weight, weight, weight};
}

struct sum {
    struct count count;
    double blocks;
    double requested;
    double actual;
    double low; /* bounds of `actual` */
    double high;
};

struct sums sums_new(void)
{
    return (struct sums){.by_key = TABLE_OF(struct sum)};
}

void sums_add(struct sums *sums, const struct count *key, uint64_t requested, uint64_t actual,
              struct sample_weight weight)
{
    uint32_t facts[] = {key->metric,     key->stack,     key->origin,
                        key->born_first, key->born_last, key->evidence};
    struct sum *sum = table_put(&sums->by_key, hash_bytes(facts, sizeof(facts), 0));
    struct quantity *amount = &sum->count.amount;
    double bytes = (double)actual;

    if (!amount->samples)
        sum->count = *key;
    /* Bytes are rounded block by block, so that a free takes away what its allocation added. */
    sum->blocks += weight.likely;
    sum->requested += round((double)requested * weight.likely);
    sum->actual += round(bytes * weight.likely);
    sum->low += round(bytes * weight.low);
    sum->high += round(bytes * weight.high);
    /* A sum without any samples would pass for an exact one. */
    amount->samples += !sums->are_repeats || !amount->samples;
    amount->variance += bytes * bytes * weight.likely * fmax(weight.likely - 1, 0);
}

void sums_move(struct sums *sums, struct process_epoch *part)
{
    table_each (slot, &sums->by_key) {
        struct sum *sum = table_value(&sums->by_key, slot);
        struct quantity *amount = &sum->count.amount;

        amount->blocks = llround(sum->blocks);
        amount->requested = llround(sum->requested);
        amount->actual = llround(sum->actual);
        amount->below = sum->actual - sum->low;
        amount->above = sum->high - sum->actual;
        *array_add(&part->counts) = sum->count;
    }
    sums_free(sums);
}

void sums_free(struct sums *sums)
{
    table_free(&sums->by_key);
}
