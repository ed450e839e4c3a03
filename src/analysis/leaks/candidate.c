#include "analysis/leaks/candidate.h"

#include <math.h>
#include <sys/param.h>

/* A leak's births are even. These are the least that one part may have of another's rate. */
#define EARLY_OF_MIDDLE 0.15
#define GROWTH_OF_BIRTHS 0.3
#define RECENT_OF_MIDDLE 0.4
#define SAMPLES_OF_OTHERS 0.3
/* With this much, two parts count as alike. */
#define EVEN 0.6
/* A block is no survivor until its first check. */
#define UNCHECKED_SECONDS 0.75
#define LEAST_REALLOC_GROWTH (64.0 * 1024)

static struct stack_slice sum_part(const struct leak_analysis *analysis,
                                   const struct candidate *candidate, enum part part)
{
    struct stack_slice sum = {0};

    for (size_t i = analysis->edges[part]; i < analysis->edges[part + 1]; i++) {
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

    struct seen_amount gain = sum_part(analysis, candidate, MIDDLE).change;
    seen_amount_add(&gain, sum_part(analysis, candidate, RECENT).change, 1);
    return gain;
}

/* Whether it has stood still for longer than its own pauses make likely: a cache just filled. */
static bool has_stopped(const struct leak_analysis *analysis, const struct candidate *candidate)
{
    double pause = 0, longest = 0;

    for (size_t i = analysis->edges[EARLY]; i < analysis->edges[PART_COUNT]; i++) {
        if (candidate->history.slices[i].change.seen > 0) {
            longest = fmax(longest, pause);
            pause = 0;
        } else {
            pause += span_seconds(analysis->sliced->slices[i].span);
        }
    }
    return pause > fmax(2 * longest + 1, span_seconds(analysis->span) / 8);
}

/* The lowest likely rate behind a count, so that chance does not set the bar for another part. */
static double modest_rate(double count, double seconds)
{
    return fmax(count - sqrt(fmax(count, 0)), 0) / seconds;
}

/* A buffer that is only appended to is never old: each larger block replaces the last. */
void candidate_judge_realloc_growth(const struct leak_analysis *analysis,
                                    struct candidate *candidate)
{
    double growth = 0, blocks = 0;

    for (size_t i = analysis->edges[MIDDLE]; i < analysis->edges[PART_COUNT]; i++) {
        if (candidate->history.slices[i].change.bytes < 0)
            return;
        growth += candidate->history.slices[i].change.bytes;
        blocks += candidate->history.slices[i].change.seen;
    }
    for (int part = 0; part < PART_COUNT; part++) {
        if (sum_part(analysis, candidate, part).change.bytes <= 0)
            return;
    }
    if (blocks > 0 || growth < LEAST_REALLOC_GROWTH || growth < (double)candidate->held.actual / 3)
        return;

    double rate = growth / analysis->later_seconds;
    candidate->entry->suspicion = (struct suspicion){
        .evidence = EVIDENCE_REALLOC_GROWTH, .rate = rate, .range = {rate, rate}};
}

static void judge_sum(const struct leak_analysis *analysis, struct candidate *candidate)
{
    struct stack_slice early = sum_part(analysis, candidate, EARLY);
    struct stack_slice middle = sum_part(analysis, candidate, MIDDLE);
    struct stack_slice recent = sum_part(analysis, candidate, RECENT);
    const double *seconds = analysis->seconds;
    double births = modest_rate(middle.born.seen, seconds[MIDDLE]);
    struct seen_amount growth = candidate_gain(analysis, candidate);

    if (fmin(early.born.seen, fmin(middle.born.seen, recent.born.seen)) < 0.5 ||
        early.born.seen + growth.seen < FEWEST_SEEN - 0.5 || growth.seen < 3 ||
        early.born.seen / seconds[EARLY] < EARLY_OF_MIDDLE * births)
        return;
    if (growth.bytes <= 0 || recent.change.seen <= 0 || middle.change.seen <= 0 ||
        growth.seen / analysis->later_seconds < GROWTH_OF_BIRTHS * births ||
        recent.change.seen / seconds[RECENT] <
            RECENT_OF_MIDDLE * modest_rate(middle.change.seen, seconds[MIDDLE]) ||
        has_stopped(analysis, candidate))
        return;

    /* A full cache swings with its turnover, and its blocks thin out with age. */
    double turnover = fmax(middle.born.seen + recent.born.seen - growth.seen, 0);
    bool lasts = early.born.seen / seconds[EARLY] >= EVEN * births;
    if (growth.seen < SIGNIFICANT * sqrt(2 * turnover) && !lasts)
        return;
    /* A group lacks the stacks that hold nothing any more, so its turnover is unknown. */
    if (candidate->is_group && (!lasts || early.born.seen < FEWEST_SEEN))
        return;

    struct quantity gain = {.actual = whole_number(growth.bytes)};
    if (candidate->held.samples && candidate->held.actual > 0) {
        /* The growth is the later births less the frees of older blocks, and both are sampled. */
        double sampled =
            fmax(2 * (middle.born.bytes + recent.born.bytes) - growth.bytes, growth.bytes);

        gain.samples = whole_number(growth.seen);
        gain.variance =
            fmax(candidate->held.variance, 0) / (double)candidate->held.actual * sampled;
        if (growth.bytes < SIGNIFICANT * sqrt(gain.variance))
            return;
    }

    struct range range = quantity_range(gain);
    candidate->later_blocks = growth.seen;
    candidate->entry->suspicion = (struct suspicion){
        .evidence =
            heap_mode_has(analysis->mode, MODE_SAMPLES_BYTES) ? EVIDENCE_SAMPLED : EVIDENCE_COUNTED,
        .rate = growth.bytes / analysis->later_seconds,
        .range = {range.low / analysis->later_seconds, range.high / analysis->later_seconds},
    };
}

/* Goes by the samples: one window's weight can be ten times another's. */
static bool births_are_spread(const struct leak_analysis *analysis,
                              const struct candidate *candidate)
{
    double seen[PART_COUNT], rate[PART_COUNT], all = 0;
    /* Large blocks are found between windows too. */
    bool by_samples = analysis->sparse_windows && !candidate->by_evidence[EVIDENCE_LARGE];
    const double *exposure = by_samples ? analysis->samples : analysis->seconds;

    for (int part = 0; part < PART_COUNT; part++) {
        double checked = exposure[part];

        if (part == RECENT)
            checked = by_samples ? checked / 2 : fmax(checked - UNCHECKED_SECONDS, checked / 2);
        seen[part] = sum_part(analysis, candidate, part).born.seen;
        rate[part] = seen[part] / fmax(checked, 1e-3);
        all += seen[part];
        if (seen[part] < 0.5)
            return false;
    }
    if (all < FEWEST_SEEN || seen[MIDDLE] + seen[RECENT] < 4 ||
        rate[RECENT] < SAMPLES_OF_OTHERS * modest_rate(seen[MIDDLE], fmax(exposure[MIDDLE], 1e-3)))
        return false;
    /* The same stack may also hold blocks for a while, which inflates the recent part alone. */
    return rate[EARLY] >= SAMPLES_OF_OTHERS *
                              fmax(rate[MIDDLE], by_samples ? rate[RECENT] / 2 : rate[RECENT]) ||
           (seen[EARLY] >= 10 && rate[EARLY] >= EVEN * rate[MIDDLE]);
}

enum evidence candidate_evidence(const struct candidate *candidate)
{
    size_t most = 0;

    for (size_t i = 1; i < EVIDENCE_COUNT; i++)
        if (candidate->by_evidence[i] > candidate->by_evidence[most])
            most = i;
    return most ? (enum evidence)most : EVIDENCE_COUNTED;
}

static void judge_survivors(const struct leak_analysis *analysis, struct candidate *candidate)
{
    double seconds = fmax(analysis->later_seconds - UNCHECKED_SECONDS, analysis->later_seconds / 2);
    struct range range = quantity_range(candidate->later);
    struct suspicion suspicion = {
        .evidence = candidate_evidence(candidate),
        .rate = (double)candidate->later.actual / seconds,
        .range = {range.low / seconds, range.high / seconds},
    };

    if (suspicion.rate <= 0 || !births_are_spread(analysis, candidate))
        return;
    if (suspicion.evidence == EVIDENCE_LARGE) {
        if (suspicion.rate <
            LARGE_MUST_EXPLAIN * leak_analysis_growth_behind(analysis, suspicion.rate))
            return;
        suspicion.rate = fmin(suspicion.rate, leak_analysis_growth_limit(analysis));
    }
    /* More than the process has gained: most of these blocks must have replaced others. */
    if (suspicion.range.low > 2 * leak_analysis_growth_limit(analysis))
        suspicion.evidence = EVIDENCE_WEAK;
    candidate->entry->suspicion = suspicion;
}

void candidate_judge(const struct leak_analysis *analysis, struct candidate *candidate)
{
    if (heap_mode_has(analysis->mode, MODE_USES_WINDOWS))
        judge_survivors(analysis, candidate);
    else
        judge_sum(analysis, candidate);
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
