#include "model/quantity.h"

#include <math.h>
#include <sys/param.h>

#define WIDEST_USEFUL_RANGE 4
#define SMALLEST_PAGE 4096

int64_t whole_number(double value)
{
    return llround(fmax(fmin(value, 9e18), -9e18));
}

struct quantity quantity_portion(struct quantity quantity, double share)
{
    double seen = quantity_seen(quantity);

    if (share >= 1)
        return quantity;
    if (share <= 0)
        return (struct quantity){0};
    if (seen != 0)
        share = round(seen * share) / seen;
    return (struct quantity){
        .blocks = whole_number((double)quantity.blocks * share),
        .requested = whole_number((double)quantity.requested * share),
        .actual = whole_number((double)quantity.actual * share),
        .samples = whole_number((double)quantity.samples * share),
        .below = quantity.below * share,
        .above = quantity.above * share,
        .variance = quantity.variance * share,
        .ceiling = quantity.ceiling,
    };
}

struct quantity quantity_at_most(struct quantity part, struct quantity whole)
{
    part.blocks = MAX(MIN(part.blocks, whole.blocks), 0);
    part.requested = MAX(MIN(part.requested, whole.requested), 0);
    part.actual = MAX(MIN(part.actual, whole.actual), 0);
    return part;
}

struct quantity quantity_sampled(uint64_t actual, uint64_t sample_bytes)
{
    if (!sample_bytes)
        return (struct quantity){.actual = (int64_t)actual};
    return (struct quantity){.actual = (int64_t)actual,
                             .samples = (int64_t)(actual / sample_bytes + 1),
                             .variance = (double)actual * (double)sample_bytes};
}

/* Blocks of a page or more may never have been touched, so only the address space bounds them. */
struct quantity quantity_within(struct quantity live, struct memory_use memory)
{
    double resident = memory_resident(&memory);
    bool small = (double)live.actual < SMALLEST_PAGE * (double)live.blocks;

    if (live.samples && memory.rss)
        live.ceiling = small ? resident : fmax(resident, (double)memory.data);
    return live;
}

/* How far sampling may have misled, down and up. A Poisson count of n has a mean between
 * (sqrt(n) - 1)^2 and (sqrt(n + 1) + 1)^2: two standard deviations for many samples, and lopsided
 * for few. Unequal weights count as fewer samples. */
static struct range sampling_error(struct quantity quantity)
{
    if (!quantity.samples || !(quantity.variance > 0))
        return (struct range){0, 0};

    double actual = (double)quantity.actual;
    double count = fabs((double)quantity.samples);

    count = fmax(fmin(count, actual * actual / quantity.variance), 1);

    double unit = sqrt(quantity.variance / count);
    return (struct range){unit * (2 * sqrt(count) - 1), unit * (2 * sqrt(count + 1) + 2)};
}

struct range quantity_range(struct quantity quantity)
{
    double actual = (double)quantity.actual;
    struct range error = sampling_error(quantity);

    if (!quantity.samples)
        return (struct range){actual, actual};
    if (actual <= 0)
        return (struct range){actual - error.high, actual + error.high};

    double most = quantity.ceiling > 0 ? fmax(quantity.ceiling, actual) : INFINITY;
    return (struct range){
        fmax(actual - fmax(quantity.below, 0), 0) * fmax(1 - error.low / actual, 0),
        fmin((actual + fmax(quantity.above, 0)) * (1 + error.high / actual), most),
    };
}

struct range quantity_range_of(struct quantity quantity, int64_t value)
{
    struct range range = quantity_range(quantity);

    if (!quantity.actual)
        return value ? (struct range){(double)value, (double)value} : range;

    double factor = (double)value / (double)quantity.actual;
    return (struct range){fmin(range.low * factor, range.high * factor),
                          fmax(range.low * factor, range.high * factor)};
}

/* An error in the windows' weights is common to all stacks, and so is none in their shares. What
 * scans have measured has no variance, and an error of its own. */
static struct range own_error(struct quantity quantity)
{
    return quantity.variance > 0 ? sampling_error(quantity)
                                 : (struct range){fmax(quantity.below, 0), fmax(quantity.above, 0)};
}

struct range quantity_share_range(struct quantity part, struct quantity whole, double share)
{
    struct quantity rest = whole;
    double total = fmax((double)whole.actual, 1);

    quantity_add(&rest, part, -1);

    struct range own = own_error(part), others = own_error(rest);
    /* Samples that all fell on one stack leave room for others: the rule of three. */
    if (!rest.samples && whole.samples > 0 && whole.variance > 0)
        others.high = 3 * whole.variance / total;

    double down = hypot((1 - share) * own.low, share * others.high) / total;
    double up = hypot((1 - share) * own.high, share * others.low) / total;
    return (struct range){fmax(share - down, 0), fmin(share + up, 1)};
}

bool quantity_is_vague(struct quantity quantity)
{
    double actual = (double)quantity.actual;

    return quantity.samples && actual > 0 &&
           actual + quantity.above > WIDEST_USEFUL_RANGE * (actual - quantity.below);
}
