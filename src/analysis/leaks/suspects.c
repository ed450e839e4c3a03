/* The rules that make a stack a suspect. */
#include "analysis/leaks/leak_analysis.h"

#include <math.h>
#include <stdlib.h>

/* A leak's births are even. These are the least that one part may have of another's rate. */
#define EARLY_OF_MIDDLE 0.15
#define GROWTH_OF_BIRTHS 0.3
#define RECENT_OF_MIDDLE 0.4
#define SAMPLES_OF_OTHERS 0.3
/* With this much, two parts count as alike. */
#define EVEN 0.6
/* A block is no survivor until its first check. */
#define UNCHECKED_SECONDS 0.75
#define FIRM_MUST_EXPLAIN 0.5
#define LEAST_SWELLING (64.0 * 1024)
#define GROWTH_STEP (256.0 * 1024)

static struct stack_slice sum_part(const struct trial *trial, const struct candidate *candidate,
                                   enum part part)
{
    struct stack_slice sum = {0};

    for (size_t i = trial->edges[part]; i < trial->edges[part + 1]; i++) {
        seen_amount_add(&sum.born, candidate->history.slices[i].born, 1);
        seen_amount_add(&sum.change, candidate->history.slices[i].change, 1);
    }
    return sum;
}

struct seen_amount candidate_gain(const struct trial *trial, const struct candidate *candidate)
{
    if (heap_mode_has(trial->mode, MODE_USES_WINDOWS))
        return seen_amount_of(candidate->later);

    struct seen_amount gain = sum_part(trial, candidate, MIDDLE).change;
    seen_amount_add(&gain, sum_part(trial, candidate, RECENT).change, 1);
    return gain;
}

/* Whether it has stood still for longer than its own pauses make likely: a cache just filled. */
static bool has_stopped(const struct trial *trial, const struct candidate *candidate)
{
    double pause = 0, longest = 0;

    for (size_t i = trial->edges[EARLY]; i < trial->edges[PART_COUNT]; i++) {
        if (candidate->history.slices[i].change.seen > 0) {
            longest = fmax(longest, pause);
            pause = 0;
        } else {
            pause += span_seconds(trial->sliced->slices[i].span);
        }
    }
    return pause > fmax(2 * longest + 1, span_seconds(trial->span) / 8);
}

/* The lowest likely rate behind a count, so that chance does not set the bar for another part. */
static double modest_rate(double count, double seconds)
{
    return fmax(count - sqrt(fmax(count, 0)), 0) / seconds;
}

/* A buffer that is only appended to is never old: each larger block replaces the last. */
static void judge_swelling(const struct trial *trial, struct candidate *candidate)
{
    double growth = 0, blocks = 0;

    for (size_t i = trial->edges[MIDDLE]; i < trial->edges[PART_COUNT]; i++) {
        if (candidate->history.slices[i].change.bytes < 0)
            return;
        growth += candidate->history.slices[i].change.bytes;
        blocks += candidate->history.slices[i].change.seen;
    }
    for (int part = 0; part < PART_COUNT; part++) {
        if (sum_part(trial, candidate, part).change.bytes <= 0)
            return;
    }
    if (blocks > 0 || growth < LEAST_SWELLING || growth < (double)candidate->held.actual / 3)
        return;

    double rate = growth / trial->later_seconds;
    candidate->entry->suspicion =
        (struct suspicion){.grounds = GROUNDS_SWELLING, .rate = rate, .range = {rate, rate}};
}

static void judge_sum(const struct trial *trial, struct candidate *candidate)
{
    struct stack_slice early = sum_part(trial, candidate, EARLY);
    struct stack_slice middle = sum_part(trial, candidate, MIDDLE);
    struct stack_slice recent = sum_part(trial, candidate, RECENT);
    const double *seconds = trial->seconds;
    double births = modest_rate(middle.born.seen, seconds[MIDDLE]);
    struct seen_amount growth = candidate_gain(trial, candidate);

    if (fmin(early.born.seen, fmin(middle.born.seen, recent.born.seen)) < 0.5 ||
        early.born.seen + growth.seen < FEWEST_SEEN - 0.5 || growth.seen < 3 ||
        early.born.seen / seconds[EARLY] < EARLY_OF_MIDDLE * births)
        return;
    if (growth.bytes <= 0 || recent.change.seen <= 0 || middle.change.seen <= 0 ||
        growth.seen / trial->later_seconds < GROWTH_OF_BIRTHS * births ||
        recent.change.seen / seconds[RECENT] <
            RECENT_OF_MIDDLE * modest_rate(middle.change.seen, seconds[MIDDLE]) ||
        has_stopped(trial, candidate))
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
        .grounds =
            heap_mode_has(trial->mode, MODE_SAMPLES_BYTES) ? GROUNDS_SAMPLED : GROUNDS_COUNTED,
        .rate = growth.bytes / trial->later_seconds,
        .range = {range.low / trial->later_seconds, range.high / trial->later_seconds},
    };
}

static int most_blocks_first(const void *left, const void *right)
{
    const struct candidate *one = left, *other = right;

    return (one->later_blocks < other->later_blocks) - (one->later_blocks > other->later_blocks);
}

/* A full cache that replaces blocks from before the attach grows in the trace alone: memory does
 * not follow, and each new block has its free of an untraced one. Sampling cannot count those. */
static void excuse_replacements(struct trial *trial)
{
    double older_frees = 0, blocks = 0,
           unbacked = -fmax(trial->memory.resident, trial->memory.data);
    bool counted = heap_mode_has(trial->mode, MODE_COUNTS_CALLS);

    for (size_t i = trial->edges[MIDDLE]; i < trial->edges[PART_COUNT]; i++)
        older_frees += trial->heap->slices[i].older_frees;
    array_each (candidate, &trial->candidates) {
        blocks += candidate->later_blocks;
        unbacked += candidate->entry->suspicion.rate;
    }
    if (trial->from_start || blocks <= 0 || (counted && older_frees > 4 * blocks))
        return;
    qsort(trial->candidates.items, trial->candidates.count, sizeof(struct candidate),
          most_blocks_first);
    array_each (candidate, &trial->candidates) {
        struct suspicion *suspicion = &candidate->entry->suspicion;

        if (!suspicion->grounds || unbacked < suspicion->rate / 2 ||
            (counted && older_frees < 0.7 * candidate->later_blocks))
            continue;
        older_frees -= candidate->later_blocks;
        unbacked -= suspicion->rate;
        *suspicion = (struct suspicion){0};
    }
}

void trial_judge_sums(struct trial *trial)
{
    array_each (candidate, &trial->candidates)
        judge_sum(trial, candidate);
    trial_judge_groups(trial);
    excuse_replacements(trial);
    array_each (candidate, &trial->candidates) {
        if (heap_mode_has(trial->mode, MODE_COUNTS_CALLS) && !candidate->entry->suspicion.grounds)
            judge_swelling(trial, candidate);
    }
}

/* Goes by the samples: one window's weight can be ten times another's. */
static bool births_are_spread(const struct trial *trial, const struct candidate *candidate)
{
    double seen[PART_COUNT], rate[PART_COUNT], all = 0;
    /* Large blocks are found between windows too. */
    bool by_samples = trial->takes_turns && !candidate->by_evidence[EVIDENCE_LARGE];
    const double *exposure = by_samples ? trial->samples : trial->seconds;

    for (int part = 0; part < PART_COUNT; part++) {
        double checked = exposure[part];

        if (part == RECENT)
            checked = by_samples ? checked / 2 : fmax(checked - UNCHECKED_SECONDS, checked / 2);
        seen[part] = sum_part(trial, candidate, part).born.seen;
        rate[part] = seen[part] / fmax(checked, 1e-3);
        all += seen[part];
        if (seen[part] < 0.5)
            return false;
    }
    if (all < FEWEST_SEEN || seen[MIDDLE] + seen[RECENT] < 4 ||
        rate[RECENT] < SAMPLES_OF_OTHERS * modest_rate(seen[MIDDLE], fmax(exposure[MIDDLE], 1e-3)))
        return false;
    /* The same stack may also hold blocks for a while, which swells the recent part alone. */
    return rate[EARLY] >= SAMPLES_OF_OTHERS *
                              fmax(rate[MIDDLE], by_samples ? rate[RECENT] / 2 : rate[RECENT]) ||
           (seen[EARLY] >= 10 && rate[EARLY] >= EVEN * rate[MIDDLE]);
}

/* The growth that blocks of at least this rate would be part of. Address space grows in large
 * steps, so it serves only for blocks that are not touched. */
static double growth_behind(const struct trial *trial, double rate)
{
    if (trial->memory.resident > 0 && trial->memory.resident >= rate / 2)
        return trial->memory.resident;
    return fmax(trial->memory.resident, trial->memory.data);
}

double trial_growth_limit(const struct trial *trial)
{
    return GROWTH_SLACK * fmax(trial->memory.resident, trial->memory.data) +
           GROWTH_STEP / trial->later_seconds;
}

enum grounds candidate_grounds(const struct candidate *candidate)
{
    static const enum grounds grounds[EVIDENCE_COUNT] = {
        [EVIDENCE_NONE] = GROUNDS_COUNTED,  [EVIDENCE_UNCHANGED] = GROUNDS_UNCHANGED,
        [EVIDENCE_LINKED] = GROUNDS_LINKED, [EVIDENCE_WEAK] = GROUNDS_WEAK,
        [EVIDENCE_LARGE] = GROUNDS_LARGE,
    };
    size_t most = 0;

    for (size_t i = 1; i < EVIDENCE_COUNT; i++)
        if (candidate->by_evidence[i] > candidate->by_evidence[most])
            most = i;
    return grounds[most];
}

static void judge_survivors(const struct trial *trial, struct candidate *candidate)
{
    double seconds = fmax(trial->later_seconds - UNCHECKED_SECONDS, trial->later_seconds / 2);
    struct range range = quantity_range(candidate->later);
    struct suspicion suspicion = {
        .grounds = candidate_grounds(candidate),
        .rate = (double)candidate->later.actual / seconds,
        .range = {range.low / seconds, range.high / seconds},
    };

    if (suspicion.rate <= 0 || !births_are_spread(trial, candidate))
        return;
    if (suspicion.grounds == GROUNDS_LARGE) {
        if (suspicion.rate < LARGE_MUST_EXPLAIN * growth_behind(trial, suspicion.rate))
            return;
        suspicion.rate = fmin(suspicion.rate, trial_growth_limit(trial));
    }
    /* More than the process has gained: most of these blocks must have replaced others. */
    if (suspicion.range.low > 2 * trial_growth_limit(trial))
        suspicion.grounds = GROUNDS_WEAK;
    candidate->entry->suspicion = suspicion;
}

void candidate_judge(const struct trial *trial, struct candidate *candidate)
{
    if (heap_mode_has(trial->mode, MODE_USES_WINDOWS))
        judge_survivors(trial, candidate);
    else
        judge_sum(trial, candidate);
}

/* Shares out the growth of memory among the firm or the weak suspects, within what their samples
 * allow. `explained` is taken already. Returns the rate that they got. */
static double apportion(struct trial *trial, bool weak, double explained)
{
    double likely = 0, least = 0, settled = 0, given = 0;

    array_each (candidate, &trial->candidates) {
        const struct suspicion *suspicion = &candidate->entry->suspicion;

        if (!suspicion->grounds || (suspicion->grounds == GROUNDS_WEAK) != weak)
            continue;
        least += suspicion->range.low;
        *(suspicion->grounds == GROUNDS_LARGE ? &settled : &likely) += suspicion->rate;
    }

    double growth = fmax(growth_behind(trial, least) - explained - settled, 0);
    array_each (candidate, &trial->candidates) {
        struct suspicion *suspicion = &candidate->entry->suspicion;
        struct range *range = &suspicion->range;

        if (!suspicion->grounds || (suspicion->grounds == GROUNDS_WEAK) != weak)
            continue;
        if (range->low > trial_growth_limit(trial))
            range->low = 0;
        range->high = fmin(range->high, trial_growth_limit(trial));
        if (suspicion->grounds != GROUNDS_LARGE) {
            double part = growth * suspicion->rate / likely;

            suspicion->from_memory = part >= range->low && part <= range->high;
            suspicion->rate = fmin(fmax(part, range->low), range->high);
        }
        given += suspicion->rate;
    }
    return given;
}

void trial_judge_survivors(struct trial *trial)
{
    if (trial->memory.resident <= 0 && trial->memory.data <= 0)
        return;
    array_each (candidate, &trial->candidates)
        judge_survivors(trial, candidate);
    trial_judge_groups(trial);

    double firm = apportion(trial, false, 0);
    if (firm < FIRM_MUST_EXPLAIN * growth_behind(trial, firm)) {
        apportion(trial, true, firm);
        return;
    }
    array_each (candidate, &trial->candidates)
        if (candidate->entry->suspicion.grounds == GROUNDS_WEAK)
            candidate->entry->suspicion = (struct suspicion){0};
}
