#include "trace/estimate/growing_kinds.h"

#include <string.h>
#include <sys/param.h>

/* A kind grows once it has reached so many new highs. Lost blocks do not come and go. */
#define HIGHS_OF_HELD 3
#define HIGHS_OF_LOST 1
/* Fewer may be those that a program loses once, as it starts. */
#define MANY_LOST 100
#define MOST_SCANS_WITHOUT_HIGH 4
/* A kind with less of the growth does not change a verdict. */
#define LEAST_SHARE 0.1
/* So many tell the stacks with half of a kind's growth. Those by address count for less, since
 * one that is proved overrules them. */
#define WANTED_WITNESSES 6
#define ADDRESSES_PER_WITNESS 4
/* Where this many were to be expected, there is at least one 19 times in 20. */
#define EXPECTED_SAMPLES 3
/* An allocator rounds a request up by no more than a quarter, or by this. */
#define MOST_PADDING 32

/* A kind's rise since it last fell back. */
struct trend {
    struct block_total start;
    uint64_t start_ns;
    uint64_t heap_bytes;      /* of all kinds, at the start */
    uint64_t start_witnesses; /* which say nothing of the rise */
    uint64_t most_blocks;
    unsigned highs;
    unsigned scans_without_high;
    double rate; /* in bytes a second, or 0 if it does not grow */
};

static uint64_t witnesses_of(const struct found_kind *kind)
{
    return kind->witnesses[WITNESS_BLOCK] +
           kind->witnesses[WITNESS_ADDRESS] / ADDRESSES_PER_WITNESS;
}

/* `known` is NULL for a new kind. */
static struct trend advance(const struct trend *known, const struct found_kind *kind,
                            uint64_t time_ns, uint64_t heap_bytes)
{
    uint64_t blocks = kind->total.blocks;

    if (!known || 2 * blocks <= known->start.blocks + known->most_blocks)
        return (struct trend){kind->total, time_ns, heap_bytes, witnesses_of(kind),
                              .most_blocks = blocks};

    struct trend trend = *known;
    trend.highs += blocks > trend.most_blocks;
    trend.scans_without_high = blocks > trend.most_blocks ? 0 : trend.scans_without_high + 1;
    trend.most_blocks = MAX(trend.most_blocks, blocks);

    /* Held blocks also rise when they only pass from one holder to another. */
    double gain = (double)kind->total.bytes - (double)trend.start.bytes;
    bool grows = trend.highs >= (kind->is_lost ? HIGHS_OF_LOST : HIGHS_OF_HELD) && gain > 0 &&
                 trend.scans_without_high <= MOST_SCANS_WITHOUT_HIGH &&
                 (kind->is_lost || 2 * ((double)heap_bytes - (double)trend.heap_bytes) >= gain);
    trend.rate = grows ? gain * NS_PER_S / (double)MAX(time_ns - trend.start_ns, 1) : 0;
    return trend;
}

static struct size_range requests_for(uint64_t smallest, uint64_t largest)
{
    uint64_t least = smallest - MIN(MAX(smallest / 4, MOST_PADDING), smallest);

    return (struct size_range){(uint32_t)MIN(least, UINT32_MAX),
                               (uint32_t)MIN(largest, UINT32_MAX)};
}

bool aim_takes_every_request_for(const struct size_range *sizes, uint64_t actual)
{
    struct size_range requests = requests_for(actual, actual);

    for (size_t i = 0; i < AIMED_RANGES; i++)
        if (sizes[i].least <= requests.least && requests.most <= sizes[i].most)
            return true;
    return false;
}

/* What one kind has gained since it last fell back, or several together. */
struct rise {
    double rate;
    uint64_t blocks;
    uint64_t witnesses;
    struct size_range requests;
};

static struct size_range range_around(struct size_range one, struct size_range other)
{
    return one.most ? (struct size_range){MIN(one.least, other.least), MAX(one.most, other.most)}
                    : other;
}

/* More rises than there are ranges share the last. */
static void aim_if_unwitnessed(struct rise rise, double whole_rate, struct size_range *sizes)
{
    struct size_range *range = sizes;

    if (rise.rate <= LEAST_SHARE * whole_rate ||
        rise.witnesses >= MIN(WANTED_WITNESSES, rise.blocks / 2))
        return;
    while (range->most && range + 1 < sizes + AIMED_RANGES)
        range++;
    *range = range_around(*range, rise.requests);
}

struct kind_growth growing_kinds_growth(const struct growing_kinds *growing,
                                        const struct found_kind *kind)
{
    const struct trend *trend = table_find(&growing->trends, kind->key);

    return (struct kind_growth){trend->rate, witnesses_of(kind) -
                                                 MIN(trend->start_witnesses, witnesses_of(kind))};
}

/* No window sees pymalloc's blocks being made. */
static bool is_pooled(const struct found_kind *kind, const struct pooled_heap *pooled)
{
    return kind_may_be_pooled(kind, pooled) &&
           kind->total.bytes <= kind->total.blocks * LARGEST_POOLED &&
           (kind->layout || kind->total.blocks <= pooled->blocks[pooled_class_of(kind->smallest)]);
}

/* A stack whose sizes vary grows in many lesser kinds, so those count as one. */
static void choose_sizes(const struct growing_kinds *growing, const struct traced_blocks *scanned,
                         double whole_rate, struct size_range *sizes)
{
    struct rise lesser = {0};

    memset(sizes, 0, AIMED_RANGES * sizeof(*sizes));
    array_each (kind, &scanned->kinds) {
        const struct trend *trend = table_find(&growing->trends, kind->key);
        struct rise rise = {trend->rate, kind->total.blocks - trend->start.blocks,
                            growing_kinds_growth(growing, kind).witnesses,
                            requests_for(kind->smallest, kind->largest)};

        if (is_pooled(kind, &scanned->pooled))
            continue;
        if (rise.rate > LEAST_SHARE * whole_rate)
            aim_if_unwitnessed(rise, whole_rate, sizes);
        else if (rise.rate > 0)
            lesser = (struct rise){lesser.rate + rise.rate, lesser.blocks + rise.blocks,
                                   lesser.witnesses + rise.witnesses,
                                   range_around(lesser.requests, rise.requests)};
    }
    aim_if_unwitnessed(lesser, whole_rate, sizes);
}

/* One scan shows no growth, but a leak that has gone on for a while has left lost blocks. */
static void choose_lost_sizes(const struct traced_blocks *scanned, struct size_range *sizes)
{
    struct rise lost = {0};

    array_each (kind, &scanned->kinds) {
        if (kind->is_lost && !is_pooled(kind, &scanned->pooled))
            lost = (struct rise){
                1, lost.blocks + kind->total.blocks, lost.witnesses + witnesses_of(kind),
                range_around(lost.requests, requests_for(kind->smallest, kind->largest))};
    }
    if (lost.blocks >= MANY_LOST)
        aim_if_unwitnessed(lost, 1, sizes);
}

bool growing_kinds_update(struct growing_kinds *growing, const struct traced_blocks *scanned,
                          uint64_t time_ns, double seen_share, struct size_range *sizes)
{
    struct growing_kinds next = {TABLE_OF(struct trend), TABLE_OF(bool)};
    bool is_first = !growing->trends.count;
    uint64_t heap_bytes = 0;
    double whole_rate = 0;

    array_each (kind, &scanned->kinds)
        heap_bytes += kind->total.bytes;
    array_each (kind, &scanned->kinds) {
        struct trend trend =
            advance(table_find(&growing->trends, kind->key), kind, time_ns, heap_bytes);

        *(struct trend *)table_put(&next.trends, kind->key) = trend;
        whole_rate += trend.rate;
        if ((double)(kind->total.blocks - trend.start.blocks) * seen_share >= EXPECTED_SAMPLES)
            table_put(&next.well_sampled, kind->key);
    }
    growing_kinds_free(growing);
    *growing = next;
    choose_sizes(growing, scanned, whole_rate, sizes);
    if (is_first)
        choose_lost_sizes(scanned, sizes);
    return whole_rate > 0;
}

void growing_kinds_free(struct growing_kinds *growing)
{
    table_free(&growing->trends);
    table_free(&growing->well_sampled);
}
