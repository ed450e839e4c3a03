#include "analysis/leaks/traced/candidate.h"

#include <math.h>
#include <sys/param.h>

/* A block is no survivor until its first check. */
#define UNCHECKED_SECONDS 0.75

/* A candidate's live blocks at the end of each slice that says something of them. */
struct levels {
    struct time_series seen;
    struct time_series bytes;     /* of the running sum */
    size_t slices[MOST_READINGS]; /* the first slice after each reading */
};

static struct stack_slice sum_slices(const struct candidate *candidate, size_t first, size_t end)
{
    struct stack_slice sum = {0};

    for (size_t i = first; i < end; i++) {
        seen_amount_add(&sum.born, candidate->history.slices[i].born, 1);
        seen_amount_add(&sum.change, candidate->history.slices[i].change, 1);
    }
    return sum;
}

struct seen_amount candidate_gain(const struct leak_analysis *analysis,
                                  const struct candidate *candidate)
{
    if (heap_mode_has(analysis->mode, MODE_USES_WINDOWS))
        return seen_amount_of(candidate->later);
    return sum_slices(candidate, analysis->edges[MIDDLE], analysis->edges[PART_COUNT]).change;
}

static void add_level(struct levels *levels, uint64_t ns, struct seen_amount level, size_t slice)
{
    double seconds = (double)ns / NS_PER_S;

    levels->slices[levels->seen.count] = slice;
    series_add(&levels->seen, (struct point){.seconds = seconds, .amount = level.seen});
    series_add(&levels->bytes, (struct point){.seconds = seconds, .amount = level.bytes});
}

static struct levels levels_of(const struct leak_analysis *analysis,
                               const struct candidate *candidate)
{
    const struct stack_slice *slices = candidate->history.slices;
    bool by_windows = heap_mode_has(analysis->mode, MODE_USES_WINDOWS);
    size_t first = analysis->edges[EARLY], end = analysis->edges[PART_COUNT];
    struct levels levels = {.seen.has_ended = analysis->heap->ended_in,
                            .bytes.has_ended = analysis->heap->ended_in};
    struct seen_amount level = {0};
    double windows = 0;

    /* What exact tracing leaves to the windows is no growth of theirs. */
    if (!by_windows || !slices[first].change.seen)
        add_level(&levels, analysis->span.start_ns, level, first);
    for (size_t i = first; i < end; i++) {
        windows += analysis->heap->slices[i].windows;
        seen_amount_add(&level, slices[i].change, 1);
        if (by_windows)
            level.seen = slices[i].surviving;
        if (!by_windows || (windows > 0 && analysis->heap->slices[i].memory.ns))
            add_level(&levels, MIN(analysis->sliced->slices[i].span.end_ns, analysis->span.end_ns),
                      level, i + 1);
    }
    if (!levels.seen.count)
        return levels;

    /* Later blocks that are no gain have replaced others, and a full cache swings with those. */
    size_t last = series_last_before_clean_up(&levels.seen);
    for (size_t i = 0; i < last; i++) {
        double born = sum_slices(candidate, levels.slices[i], levels.slices[last]).born.seen;
        double gain = levels.seen.items[last].amount - levels.seen.items[i].amount;

        levels.seen.items[i].chance = sqrt(2 * fmax(born - gain, 0));
    }
    return levels;
}

static enum evidence evidence_of(const struct leak_analysis *analysis,
                                 const struct candidate *candidate)
{
    size_t most = 0;

    if (!heap_mode_has(analysis->mode, MODE_USES_WINDOWS))
        return heap_mode_has(analysis->mode, MODE_SAMPLES_BYTES) ? EVIDENCE_SAMPLED
                                                                 : EVIDENCE_COUNTED;
    for (size_t i = 1; i < COUNT_OF(candidate->by_evidence); i++)
        if (candidate->by_evidence[i] > candidate->by_evidence[most])
            most = i;
    return most ? (enum evidence)most : EVIDENCE_COUNTED;
}

/* What it gained in some of the later slices, with the error of that. */
static struct quantity gain_in(const struct leak_analysis *analysis,
                               const struct candidate *candidate, size_t first, size_t end)
{
    struct stack_slice sum = sum_slices(candidate, first, end);

    if (heap_mode_has(analysis->mode, MODE_USES_WINDOWS))
        return first == analysis->edges[MIDDLE]
                   ? candidate->later
                   : quantity_portion(candidate->later,
                                      sum.born.seen / fmax(quantity_seen(candidate->later), 1));

    struct quantity gain = {.blocks = whole_number(sum.change.seen),
                            .actual = whole_number(sum.change.bytes)};
    if (heap_mode_has(analysis->mode, MODE_SAMPLES_BYTES)) {
        /* The growth is the later births less the frees of older blocks, and both are sampled. */
        gain.samples = gain.blocks;
        gain.variance = fmax(2 * sum.born.bytes - sum.change.bytes, sum.change.bytes) *
                        (candidate->held.actual > 0
                             ? fmax(candidate->held.variance, 0) / (double)candidate->held.actual
                             : (double)analysis->heap->sample_bytes);
    }
    return gain;
}

static double seconds_in(const struct leak_analysis *analysis, size_t first, size_t end)
{
    const struct time_slice *slices = analysis->sliced->slices;
    double seconds = span_seconds((struct span){
        slices[first].span.start_ns, MIN(slices[end - 1].span.end_ns, analysis->span.end_ns)});

    return heap_mode_has(analysis->mode, MODE_USES_WINDOWS)
               ? fmax(seconds - UNCHECKED_SECONDS, seconds / 2)
               : seconds;
}

static struct suspicion suspicion_of(const struct leak_analysis *analysis,
                                     struct candidate *candidate, const struct levels *levels,
                                     const struct trend *trend)
{
    size_t end = levels->slices[trend->last];
    bool is_whole = !trend->began_late && end == analysis->edges[PART_COUNT];
    size_t first = is_whole ? analysis->edges[MIDDLE] : levels->slices[trend->first];
    struct quantity gain = gain_in(analysis, candidate, first, end);
    struct range range = quantity_range(gain);
    double seconds = seconds_in(analysis, first, end);
    const struct time_slice *slice = &analysis->sliced->slices[first];

    if (gain.actual <= 0 || seconds <= 0)
        return (struct suspicion){0};
    if (!heap_mode_has(analysis->mode, MODE_USES_WINDOWS))
        candidate->later_blocks = quantity_seen(gain);
    return (struct suspicion){
        .evidence = evidence_of(analysis, candidate),
        .rate = (double)gain.actual / seconds,
        .range = {range.low / seconds, range.high / seconds},
        .is_slowing = trend->is_slowing,
        .since_ns = trend->began_late ? (uint64_t)(trend->since * NS_PER_S) + slice->stopped_ns : 0,
    };
}

/* A program that frees all as it exits has grown no less. The suspect holds what it did before. */
static void note_clean_up(struct profile_entry *entry, const struct levels *levels, size_t last)
{
    double bytes = levels->bytes.items[last].amount;

    if (last + 1 == levels->bytes.count || (double)entry->amount.actual > bytes / 2)
        return;
    entry->suspicion.was_freed = true;
    entry->suspicion.cause = CAUSE_RETAINED;
    entry->amount = (struct quantity){.blocks = whole_number(levels->seen.items[last].amount),
                                      .requested = whole_number(bytes),
                                      .actual = whole_number(bytes)};
}

/* Survivors are known to be alive only as far as the process's memory has room for them. */
static void hold_against_memory(const struct leak_analysis *analysis, struct suspicion *suspicion)
{
    double limit = leak_analysis_growth_limit(analysis);

    if (suspicion->evidence == EVIDENCE_LARGE &&
        suspicion->rate < (1 - MOST_OF_IT) * leak_analysis_growth_behind(analysis, suspicion->rate))
        *suspicion = (struct suspicion){0};
    else if (suspicion->evidence == EVIDENCE_LARGE)
        suspicion->rate = fmin(suspicion->rate, limit);
    if (suspicion->range.low > limit)
        suspicion->evidence = EVIDENCE_WEAK;
}

/* Any moment can be the start of a late leak, so it takes more blocks, and its latest ones must be
 * gains. Those of a cache that has just filled only replace others. */
static bool has_blocks_enough(const struct time_series *seen, const struct trend *trend)
{
    const struct point *end = &seen->items[trend->last];

    if (!trend->began_late)
        return end->amount >= FEWEST_SEEN && trend->gain >= FEWEST_RISES;
    return trend->gain >= 2 * FEWEST_SEEN &&
           end->amount - end[-2].amount >= end[-2].chance * end[-2].chance / 2;
}

void candidate_judge(const struct leak_analysis *analysis, struct candidate *candidate)
{
    struct levels levels = levels_of(analysis, candidate);
    struct trend trend = trend_of(&levels.seen);
    struct suspicion *suspicion = &candidate->entry->suspicion;
    bool is_counted = heap_mode_has(analysis->mode, MODE_COUNTS_CALLS);

    if (trend.grows && has_blocks_enough(&levels.seen, &trend)) {
        *suspicion = suspicion_of(analysis, candidate, &levels, &trend);
    } else if (is_counted && trend.gain < FEWEST_RISES) {
        /* A buffer that is only appended to is never old: each larger block replaces the last. */
        trend = trend_of(&levels.bytes);
        if (!trend.grows || !trend.never_falls || trend.gain < LEAST_GAIN)
            return;
        *suspicion = suspicion_of(analysis, candidate, &levels, &trend);
        suspicion->evidence = suspicion->evidence ? EVIDENCE_REALLOC_GROWTH : EVIDENCE_NONE;
    }
    if (suspicion->evidence && heap_mode_has(analysis->mode, MODE_USES_WINDOWS))
        hold_against_memory(analysis, suspicion);
    else if (suspicion->evidence)
        note_clean_up(candidate->entry, &levels, trend.last);
}

static double age_of_slice(const struct leak_analysis *analysis, size_t index)
{
    const struct time_slice *slice = &analysis->sliced->slices[index];
    uint64_t start_ns = MAX(slice->span.start_ns, analysis->heap->span.start_ns);

    return span_seconds((struct span){start_ns, analysis->span.end_ns}) +
           span_seconds((struct span){slice->stopped_ns, analysis->sliced->stopped_ns});
}

/* Blocks are taken to be spread evenly over their slice. */
void candidate_find_ages(const struct leak_analysis *analysis, const struct candidate *candidate)
{
    struct suspicion *suspicion = &candidate->entry->suspicion;
    const struct stack_slice *slices = candidate->history.slices;
    double all = 0, older = 0;

    for (size_t i = 0; i < analysis->edges[PART_COUNT]; i++)
        all += fmax(slices[i].born.seen, 0);

    double unaged = round(seen_amount_of(candidate->entry->amount).seen - all);
    if (unaged > 0 &&
        analysis->aggregator->filter.births.first < analysis->sliced->slices->epochs.first) {
        suspicion->ages_cut = true;
        suspicion->oldest_seconds = suspicion->median_seconds = age_of_slice(analysis, 0);
        older = unaged;
        all += unaged;
    }
    for (size_t i = 0; i < analysis->edges[PART_COUNT] && older < all / 2; i++) {
        struct span span = analysis->sliced->slices[i].span;
        double seen = slices[i].born.seen;

        if (seen <= 0)
            continue;
        span.start_ns = MAX(span.start_ns, analysis->heap->span.start_ns);

        double age = age_of_slice(analysis, i);
        if (older <= 0)
            suspicion->oldest_seconds = fmax(age - span_seconds(span) / (seen + 1), 0);
        suspicion->median_seconds = fmax(age - span_seconds(span) * (all / 2 - older) / seen, 0);
        older += seen;
    }
}
