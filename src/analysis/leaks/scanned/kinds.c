/* Blocks change their kind when their path changes, or when a buffer is replaced by a larger one.
 * So growth is first split among peers, within which such changes cancel, and then among their
 * kinds. */
#include "analysis/leaks/scanned/kinds.h"
#include "analysis/leaks/thresholds.h"

#include <math.h>

/* The key of the peers that are large. A label's is odd. */
#define LARGE_PEERS 0

struct kind_run {
    const struct scanned_kind *items;
    size_t count;
};

/* The sums of some rates. */
struct rate_sums {
    double clear;
    double unclear;
};

/* A kind, or some peers. */
struct followed {
    double amounts[MOST_READINGS];
    double base;
    struct trend trend; /* that it is judged by */
    double rate;        /* 0 if it shrinks */
    bool is_clear;
    struct rate_sums kinds; /* of peers */
};

bool kind_is_large(const struct scanned_kind *kind)
{
    return kind_block_size(kind) >= LARGE_BLOCK_BYTES;
}

static struct kind_run kinds_in(const struct kind_set *set, const struct scan_reading *reading)
{
    size_t first = 0, end = reading->kinds.count;

    if (set->choice == SET_OF_HELD)
        first = array_count_while(kind, &reading->kinds, kind->root == ROOT_LOST);
    if (set->choice == SET_OF_ROOT) {
        first = array_count_while(kind, &reading->kinds, kind->root < set->root);
        end = array_count_while(kind, &reading->kinds, kind->root <= set->root);
    }
    return (struct kind_run){reading->kinds.items + first, end - first};
}

static double amount_of(const struct kind_set *set, const struct scanned_kind *kind)
{
    return (double)(set->large_by_resident && kind_is_large(kind) ? kind->resident
                                                                  : kind->total.bytes);
}

static uint64_t peers_of(const struct scanned_kind *kind)
{
    return kind_is_large(kind) ? LARGE_PEERS : kind->label;
}

static double large_blocks(const struct kind_set *set, const struct scan_reading *reading)
{
    struct kind_run run = kinds_in(set, reading);
    double blocks = 0;

    array_each (kind, &run)
        blocks += kind_is_large(kind) ? (double)kind->total.blocks : 0;
    return blocks;
}

struct kind_set kind_set_of(const struct scan_list *scans, enum kind_choice choice, uint64_t root)
{
    struct kind_set set = {scans, choice, root, false};

    set.large_by_resident = large_blocks(&set, scans->items[scans->count - 1]) <
                            large_blocks(&set, scans->items[(scans->count - 1) / 2]) + FEWEST_SEEN;
    return set;
}

static struct time_series series_of(const struct kind_set *set, const double *amounts)
{
    struct time_series series = {0};

    for (size_t i = 0; i < set->scans->count; i++)
        series_add(&series,
                   (struct point){.seconds = set->scans->items[i]->seconds, .amount = amounts[i]});
    return series;
}

/* Fills in the amounts of what the last scan has, by peers or by kind. */
static struct table follow(const struct kind_set *set, bool by_peers)
{
    const struct scan_list *scans = set->scans;
    struct table table = TABLE_OF(struct followed);
    struct kind_run last = kinds_in(set, scans->items[scans->count - 1]);

    array_each (kind, &last)
        table_put(&table, by_peers ? peers_of(kind) : kind->key);
    for (size_t i = 0; i <= scans->count; i++) {
        struct kind_run run = kinds_in(set, i < scans->count ? scans->items[i] : scans->base);

        array_each (kind, &run) {
            struct followed *own = table_find(&table, by_peers ? peers_of(kind) : kind->key);

            if (own)
                *(i < scans->count ? &own->amounts[i] : &own->base) += amount_of(set, kind);
        }
    }
    return table;
}

/* A full cache drifts, as entries of different sizes come and go. This is the standard deviation of
 * that drift if all were replaced. Peers whose falls are far smaller are not replaced so fast. */
static double turnover_drift(const struct kind_set *set, const struct trend *over)
{
    struct table peers = follow(set, true), variances = TABLE_OF(double);
    struct kind_run run = kinds_in(set, set->scans->items[set->scans->count - 1]);
    double variance = 0;

    array_each (kind, &run)
        if (kind->root != ROOT_LOST && (!kind_is_large(kind) || kind->total.blocks >= FEWEST_SEEN))
            *(double *)table_put(&variances, peers_of(kind)) +=
                2 * amount_of(set, kind) * (double)kind_block_size(kind);
    table_each (slot, &variances) {
        const struct followed *own = table_find(&peers, table_key(&variances, slot));
        double fall = 0;

        for (size_t i = over->first; i < over->last; i++)
            fall = fmax(fall, own->amounts[i] - own->amounts[i + 1]);
        variance += fmin(*(double *)table_value(&variances, slot), pow(fall / NOTABLE_SHARE, 2));
    }
    table_free(&peers);
    table_free(&variances);
    return sqrt(variance);
}

/* `peers` is NULL for all its kinds. */
static struct time_series total_series(const struct kind_set *set, const uint64_t *peers)
{
    double amounts[MOST_READINGS] = {0};

    for (size_t i = 0; i < set->scans->count; i++) {
        struct kind_run run = kinds_in(set, set->scans->items[i]);

        array_each (kind, &run)
            amounts[i] += !peers || peers_of(kind) == *peers ? amount_of(set, kind) : 0;
    }
    return series_of(set, amounts);
}

/* Slow, even growth of a large set exceeds the first bound, and growth in bursts the second. */
double kind_set_chance(const struct kind_set *set, const struct trend *over)
{
    struct time_series series = total_series(set, NULL);

    return fmin(STRAIGHT * series_scatter(&series, over), SIGNIFICANT * turnover_drift(set, over));
}

struct trend kind_set_trend(const struct kind_set *set)
{
    struct time_series series = total_series(set, NULL);
    struct trend trend = trend_of(&series);

    if (!trend.grows)
        return trend;

    /* Drift is now and then a straight line, but seldom one that RSS follows. A cache that nears
     * its bound ends by drifting. */
    double drift = turnover_drift(set, &trend);
    bool is_straight = trend.gain > STRAIGHT * series_scatter(&series, &trend);
    trend.grows = (trend.gain > SIGNIFICANT * drift || (is_straight && set->scans->memory_grows)) &&
                  (!trend.is_slowing || trend.last_gain > 2 * drift);
    return trend;
}

struct trend kind_set_peers_trend(const struct kind_set *set, uint64_t peers)
{
    struct time_series series = total_series(set, &peers);

    return trend_of(&series);
}

/* Sets its rate within a whole that grows at `whole_rate`. */
static void judge_part(const struct kind_set *set, struct followed *part, const struct trend *whole,
                       double whole_rate)
{
    struct time_series series = series_of(set, part->amounts);
    struct trend own = trend_of(&series);

    part->trend = *whole;
    part->rate = fmax(series_rate(&series, whole), 0);
    part->is_clear = (set->choice == SET_OF_ROOT && set->root == ROOT_LOST) ||
                     (own.never_falls && own.rises >= FEWEST_RISES) ||
                     part->rate >= MINOR_SHARE * whole_rate;
}

/* Among many kinds some rise by chance, so only a straight line will do. */
static void judge_alone(const struct kind_set *set, struct followed *part)
{
    struct time_series series = series_of(set, part->amounts);

    part->trend = trend_of(&series);
    part->is_clear = part->trend.grows && part->trend.never_falls &&
                     part->trend.gain >= LEAST_GAIN && part->trend.rises >= FEWEST_SEEN &&
                     part->trend.gain > STRAIGHT * series_scatter(&series, &part->trend);
    part->rate = part->is_clear ? part->trend.rate : 0;
}

static void rate_sums_add(struct rate_sums *sums, const struct followed *part)
{
    *(part->is_clear ? &sums->clear : &sums->unclear) += part->rate;
}

/* What a part gets of the whole's rate. Noise makes the parts that rise add up to more, so those
 * that are not clear get only what the others leave. */
static double rate_within(const struct followed *part, struct rate_sums parts, double whole_rate)
{
    double room = part->is_clear ? whole_rate : fmax(whole_rate - parts.clear, 0);
    double sum = part->is_clear ? parts.clear : parts.unclear;

    return sum > room ? part->rate * room / sum : part->rate;
}

struct kind_shares kind_set_split(const struct kind_set *set, const struct trend *trend)
{
    size_t last = set->scans->count - 1;
    struct kind_run run = kinds_in(set, set->scans->items[last]);
    struct table peers = follow(set, true), kinds = follow(set, false);
    struct kind_shares shares = {0};
    struct rate_sums all = {0};

    table_each (slot, &peers) {
        struct followed *own = table_value(&peers, slot);

        if (trend)
            judge_part(set, own, trend, trend->rate);
        else
            judge_alone(set, own);
        rate_sums_add(&all, own);
    }
    array_each (kind, &run) {
        struct followed *group = table_find(&peers, peers_of(kind));
        struct followed *own = table_find(&kinds, kind->key);

        if (group->rate > 0)
            judge_part(set, own, &group->trend, group->rate);
        rate_sums_add(&group->kinds, own);
    }
    array_each (kind, &run) {
        const struct followed *group = table_find(&peers, peers_of(kind));
        const struct followed *own = table_find(&kinds, kind->key);
        double whole = rate_within(group, all, trend ? trend->rate : all.clear);
        double rate =
            whole > 0 ? whole * rate_within(own, group->kinds, group->rate) / group->rate : 0;

        if (rate > 0)
            *array_add(&shares.list) = (struct kind_share){
                kind,
                peers_of(kind),
                group->trend,
                group->is_clear && own->is_clear,
                rate,
                rate / group->rate * group->base,
                rate / group->rate * fmax(group->amounts[last] - group->base, 0)};
    }
    table_free(&peers);
    table_free(&kinds);
    return shares;
}
