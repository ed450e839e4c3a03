#include "analysis/diff/difference.h"

#include <math.h>

#define AS_CHANGE_NAME(id, name) [id] = (name),
const char *const change_names[CHANGE_KIND_COUNT] = {CHANGE_KINDS(AS_CHANGE_NAME)};

/* A Poisson count of 0 has a mean below this, as in `quantity_range`. */
#define UNSEEN_SAMPLES 4

/* How much a stack can weigh and still be missed by a side's samples. `other` is what the other
 * side has for it. */
static double most_unseen(const struct report_input *input, struct quantity other)
{
    const struct profile *profile = input->profile;
    struct quantity total = profile->total;
    double unit = 0;

    if (metrics[profile->metric].is_heap)
        unit = (double)input->aggregator->all.over[PERIOD_SELECTED].sample_bytes;
    else if (metrics[profile->metric].is_time && input->aggregator->sampling.frequency)
        unit = (double)NS_PER_S / input->aggregator->sampling.frequency;
    /* Otherwise what one of its samples stands for, at most. */
    if (unit == 0 && total.samples > 0)
        unit = ((double)total.actual + fmax(total.above, 0)) / (double)total.samples;
    /* With no sample at all, nothing rules out that it is as on the other side. */
    if (unit == 0)
        return (double)quantity_weigh(other, profile->weight);
    if (other.actual > 0)
        unit *= (double)quantity_weigh(other, profile->weight) / (double)other.actual;
    return UNSEEN_SAMPLES * unit;
}

static enum change_kind kind_of(const int64_t values[SIDE_COUNT])
{
    if (values[OLD] == values[NEW])
        return CHANGE_SAME;
    if (!values[OLD] || !values[NEW])
        return values[NEW] ? CHANGE_NEW : CHANGE_GONE;
    return values[NEW] > values[OLD] ? CHANGE_GREW : CHANGE_SHRANK;
}

struct difference difference_of(const struct report_input inputs[SIDE_COUNT],
                                const struct side_amounts *sides, const bool *estimates)
{
    struct difference difference = {0};
    const struct range *ranges = difference.ranges;

    for (int side = OLD; side < SIDE_COUNT; side++) {
        const struct report_input *input = &inputs[side];
        struct quantity amount = sides->amounts[side];
        int64_t value = quantity_weigh(amount, input->profile->weight);
        bool unseen = input->profile->estimate && !amount.blocks && !amount.actual;

        amount.ceiling = input->profile->total.ceiling;
        difference.values[side] = value = value > 0 ? value : 0;
        difference.ranges[side] = unseen
                                      ? (struct range){0, most_unseen(input, sides->amounts[!side])}
                                      : quantity_range_of(amount, value);
        difference.estimates[side] = unseen || amount.samples || (estimates && estimates[side]);
        difference.vague[side] = quantity_is_vague(amount);
    }
    difference.delta = difference.values[NEW] - difference.values[OLD];
    difference.kind = kind_of(difference.values);
    difference.within_range = (difference.estimates[OLD] || difference.estimates[NEW]) &&
                              ranges[OLD].low <= ranges[NEW].high &&
                              ranges[NEW].low <= ranges[OLD].high;
    return difference;
}
