/* Any slice may be the first of a leak, which gives chance many tries, so the rules are stricter
 * than those for the whole time. */
#include "analysis/leaks/onset.h"
#include "analysis/leaks/candidate.h"

#include <math.h>

/* What must follow the slice in which it began. */
#define FEWEST_SLICES 3
#define FEWEST_GAINED 24
#define SHORTEST_SECONDS 20.0
#define LEAST_OF_THE_TIME 0.15
/* A shorter time is judged as a whole only. */
#define SHORTEST_SPAN_SECONDS 50.0
/* A leak follows the program's load. These are the least shares of its mean rate. */
#define SLICE_OF_MEAN 0.3
#define END_OF_MEAN 0.5
#define SURE 4 /* standard deviations */

/* A candidate's slices, up to the end of the time that is judged. */
struct series {
    size_t end;
    double seconds[MOST_SLICES];
    /* Blocks or samples that were born in it, are still live, and replaced no others. */
    double gains[MOST_SLICES];
};

/* Sums over the slices from one on. */
struct tail {
    double seconds;
    double gain;
    struct seen_amount born;
    double older_frees;
};

static struct series series_of(const struct leak_analysis *analysis,
                               const struct candidate *candidate)
{
    const struct stack_slice *slices = candidate->history.slices;
    struct series series = {.end = analysis->edges[PART_COUNT]};

    for (size_t i = analysis->edges[EARLY] + 1; i < series.end; i++) {
        struct span span = analysis->sliced->slices[i].span;
        double change = heap_mode_has(analysis->mode, MODE_USES_WINDOWS)
                            ? slices[i].surviving - slices[i - 1].surviving
                            : slices[i].change.seen;

        if (span.end_ns > analysis->span.end_ns)
            span.end_ns = analysis->span.end_ns;
        series.seconds[i] = span_seconds(span);
        series.gains[i] = fmin(change, slices[i].born.seen);
    }
    return series;
}

static struct tail tail_of(const struct leak_analysis *analysis, const struct candidate *candidate,
                           const struct series *series, size_t first)
{
    struct tail tail = {0};

    for (size_t i = first; i < series->end; i++) {
        tail.seconds += series->seconds[i];
        tail.gain += series->gains[i];
        seen_amount_add(&tail.born, candidate->history.slices[i].born, 1);
        tail.older_frees += analysis->heap->slices[i].older_frees;
    }
    return tail;
}

/* The slice from which a steady rate fits the gains best, by least squares; 0 if none does. */
static size_t find_onset(const struct leak_analysis *analysis, const struct series *series)
{
    double gain = 0, seconds = 0, best_fit = 0;
    size_t best = 0;

    for (size_t i = series->end - 1; i > analysis->edges[EARLY]; i--) {
        gain += series->gains[i];
        seconds += series->seconds[i];
        if (gain > 0 && seconds > 0 && gain * gain / seconds > best_fit) {
            best_fit = gain * gain / seconds;
            best = i;
        }
    }
    return best;
}

static bool falls_short(double gain, double expected, double share)
{
    return gain < share * expected - 2.5 * sqrt(expected) || (expected >= 5 && gain <= 0);
}

/* A burst leaves slices empty, and a cache that has filled falls behind at the end, where its
 * births only replace others. The last slice alone may be mostly blocks that are soon freed. */
static bool is_steady(const struct candidate *candidate, const struct series *series, size_t first,
                      double rate)
{
    double gain = 0, seconds = 0, born = 0;
    size_t growing = 0;

    for (size_t i = series->end; i-- > first;) {
        gain += series->gains[i];
        seconds += series->seconds[i];
        born += candidate->history.slices[i].born.seen;
        if (i + 1 < series->end && gain < born / 2)
            return false;
        growing += series->gains[i] > 0;
        if (falls_short(series->gains[i], rate * series->seconds[i], SLICE_OF_MEAN) ||
            falls_short(gain, rate * seconds, END_OF_MEAN))
            return false;
    }
    return growing >= FEWEST_SLICES;
}

/* Whether the process's memory bears the suspicion out, where the trace alone cannot. */
static bool is_backed(const struct leak_analysis *analysis, const struct tail *tail, size_t first,
                      struct suspicion *suspicion)
{
    struct memory_rates memory = leak_analysis_memory_since(analysis, first);
    double growth = fmax(memory.resident, memory.data), limit = GROWTH_SLACK * growth;

    if (!heap_mode_has(analysis->mode, MODE_USES_WINDOWS)) {
        bool may_replace =
            !analysis->from_start && (heap_mode_has(analysis->mode, MODE_ESTIMATES) ||
                                      tail->older_frees >= 0.7 * tail->gain);

        return !may_replace || growth >= suspicion->rate / 2;
    }
    if (growth <= 0 || suspicion->evidence == EVIDENCE_WEAK || suspicion->range.low > limit ||
        (suspicion->evidence == EVIDENCE_LARGE && suspicion->rate < LARGE_MUST_EXPLAIN * growth))
        return false;
    suspicion->rate = fmin(suspicion->rate, limit);
    suspicion->range.high = fmin(suspicion->range.high, limit);
    return true;
}

static struct suspicion suspicion_of(const struct leak_analysis *analysis,
                                     const struct candidate *candidate, const struct tail *tail)
{
    double rate = tail->born.bytes * tail->gain / tail->born.seen / tail->seconds;
    struct quantity all =
        heap_mode_has(analysis->mode, MODE_USES_WINDOWS) ? candidate->later : candidate->held;
    struct suspicion suspicion = {
        .evidence = EVIDENCE_COUNTED, .rate = rate, .range = {rate, rate}};

    if (heap_mode_has(analysis->mode, MODE_COUNTS_CALLS) || all.actual <= 0)
        return suspicion;

    struct range range =
        quantity_range(quantity_portion(all, fmin(rate * tail->seconds / (double)all.actual, 1)));
    suspicion.evidence = heap_mode_has(analysis->mode, MODE_SAMPLES_BYTES)
                             ? EVIDENCE_SAMPLED
                             : candidate_evidence(candidate);
    suspicion.range = (struct range){fmin(range.low / tail->seconds, rate),
                                     fmax(range.high / tail->seconds, rate)};
    return suspicion;
}

static void judge_onset(const struct leak_analysis *analysis, struct candidate *candidate)
{
    struct series series = series_of(analysis, candidate);
    size_t onset = find_onset(analysis, &series);

    /* It must have been seen not to grow before. */
    if (onset < analysis->edges[EARLY] + 2 || onset + FEWEST_SLICES >= series.end ||
        (heap_mode_has(analysis->mode, MODE_USES_WINDOWS) &&
         analysis->heap->slices[onset - 1].windows <= 0))
        return;

    /* It may have begun at any moment of that slice, so the rate is that of the later ones. */
    struct tail tail = tail_of(analysis, candidate, &series, onset + 1);
    if (tail.seconds < fmax(SHORTEST_SECONDS, LEAST_OF_THE_TIME * span_seconds(analysis->span)) ||
        tail.gain < fmax(FEWEST_GAINED, SURE * sqrt(fmax(2 * tail.born.seen - tail.gain, 0))) ||
        tail.born.bytes <= 0)
        return;

    double rate = tail.gain / tail.seconds;
    struct suspicion suspicion = suspicion_of(analysis, candidate, &tail);
    if (!is_steady(candidate, &series, onset + 1, rate) ||
        !is_backed(analysis, &tail, onset + 1, &suspicion))
        return;

    const struct time_slice *slice = &analysis->sliced->slices[onset];
    double earlier = fmin((series.gains[onset] + fmax(series.gains[onset - 1], 0)) / rate,
                          series.seconds[onset] + series.seconds[onset - 1]);
    suspicion.since_ns =
        slice->span.end_ns + slice->stopped_ns - (uint64_t)(fmax(earlier, 0) * NS_PER_S);
    candidate->entry->suspicion = suspicion;
}

void onsets_judge(struct leak_analysis *analysis)
{
    if (analysis->sparse_windows || span_seconds(analysis->span) < SHORTEST_SPAN_SECONDS)
        return;
    /* One with later blocks and no evidence was dismissed as replacing older blocks. */
    array_each (candidate, &analysis->candidates)
        if (!candidate->entry->suspicion.evidence && candidate->later_blocks <= 0)
            judge_onset(analysis, candidate);
}
