/* Analyses each process in turn, and sums up what the analyses could and could not see. */
#include "analysis/leaks/leaks.h"
#include "analysis/leaks/jvm_upkeep.h"
#include "analysis/leaks/memory_trend.h"
#include "analysis/leaks/scanned/suspects.h"
#include "analysis/leaks/sites.h"
#include "analysis/leaks/traced/enter.h"
#include "analysis/leaks/traced/suspects.h"

#include <math.h>

/* A leak that leaves this many samples on average is found about 19 times in 20. */
#define SURE_SAMPLES 20

struct judging {
    const struct aggregator *aggregator;
    struct profile_sums *sums;
    struct leak_search *search;
    uint32_t groups; /* found so far */
};

/* Gives the entries that became suspects. Returns the bytes a second that the traced heap gained.
 */
static double judge_calls(struct judging *judging, struct leak_analysis *analysis,
                          struct entry_indexes *out)
{
    double gained = 0;

    candidates_enter(analysis, judging->sums);
    suspects_judge(analysis);
    judging->groups = analysis->groups;
    for (size_t i = analysis->edges[MIDDLE]; i < analysis->edges[PART_COUNT]; i++)
        gained += analysis->heap->slices[i].traced_change;
    array_each (candidate, &analysis->candidates) {
        if (heap_mode_has(analysis->mode, MODE_USES_WINDOWS))
            gained += (double)candidate->later.actual;
        if (candidate->entry->suspicion.evidence)
            *array_add(&out->list) = (size_t)(candidate->entry - judging->sums->entries.items);
    }
    array_free(&analysis->candidates);
    return gained / analysis->later_seconds;
}

/* Weak suspects explain nothing. */
static void count_traced(const struct judging *judging, const struct entry_indexes *traced,
                         struct verdict *verdict)
{
    array_each (index, &traced->list) {
        const struct suspicion *suspicion = &judging->sums->entries.items[*index].suspicion;

        if (suspicion->evidence != EVIDENCE_WEAK)
            verdict->by_cause[suspicion->cause] += suspicion->rate;
    }
}

static void note_unexplained(const struct process_heap *heap, const struct verdict *verdict,
                             double traced, struct leak_search *search)
{
    const double *rates = verdict->by_cause;
    double suspected = rates[CAUSE_LOST] + rates[CAUSE_RETAINED] + rates[CAUSE_UNKNOWN];

    /* Growth within a few samples says nothing about a sampled heap. */
    if (!verdict->memory.grows || suspected >= verdict->memory.rate / 4 ||
        verdict->memory.gain < fmax(GROWTH_STEP, FEWEST_SEEN * (double)heap->sample_bytes))
        return;
    if (traced < verdict->memory.rate / 4 || rates[CAUSE_FRAGMENTATION] > verdict->memory.rate / 2)
        search->unexplained_rate += verdict->memory.rate;
    else if (rates[CAUSE_MAPPINGS] < verdict->memory.rate / 4 || rates[CAUSE_UNEXPLAINED] > 0)
        search->unattributed_rate += verdict->memory.rate;
}

/* Of several processes, the one that was seen worst sets each limit. */
static void note_limits(const struct leak_analysis *analysis, const struct verdict *verdict,
                        struct leak_search *search)
{
    const struct process_heap *heap = analysis->heap;
    double seconds = verdict->is_measured ? verdict->seconds : span_seconds(analysis->span);

    search->seconds = search->judged++ ? fmin(search->seconds, seconds) : seconds;
    search->rate = fmax(search->rate, verdict->least_rate);
    if (heap_mode_has(analysis->mode, MODE_COUNTS_CALLS)) {
        search->blocks = FEWEST_SEEN;
    } else if (heap_mode_has(analysis->mode, MODE_SAMPLES_BYTES)) {
        search->bytes = fmax(search->bytes, SURE_SAMPLES * (double)heap->sample_bytes);
    } else {
        double one_in = floor(heap->window_samples / SURE_SAMPLES);

        search->one_in = search->windowed ? fmin(search->one_in, one_in) : one_in;
        search->large_blocks = heap->watched_growth && (search->large_blocks || !search->windowed);
        search->windowed = true;
    }
    search->unmeasured += !verdict->is_measured;
}

/* Without scans, growth shows at the latest in the process's memory. */
static double least_rate_of(const struct verdict *verdict)
{
    return fmax(SIGNIFICANT * LEAST_GAIN, 2 * verdict->memory.fall) / (verdict->seconds * 2 / 3);
}

/* A scan sees blocks of every size, and those of the time in which recording was stopped. */
static bool can_use_scans(const struct aggregator *aggregator, const struct process_heap *heap)
{
    double shortest =
        heap->windowed_until_ns ? SHORTEST_WINDOWED_SECONDS : SHORTEST_COUNTED_SECONDS;

    return heap->traced && !heap->was_paused && span_seconds(heap->span) >= shortest &&
           !aggregator->sampling.min_size && !aggregator->sampling.max_size;
}

/* Returns false if the time is too short to tell. */
static bool judge_process(struct judging *judging, const struct process_definition *process,
                          struct verdict *verdict)
{
    const struct aggregator *aggregator = judging->aggregator;
    const struct process_heap *heap = table_find(&aggregator->heaps, process->id);
    struct entry_indexes suspects = {0};

    *verdict = (struct verdict){.process = process->id,
                                .seconds = span_seconds(heap->span),
                                .memory = memory_trend(aggregator, heap)};

    struct leak_analysis analysis = {.aggregator = aggregator,
                                     .groups = judging->groups,
                                     .sliced = &aggregator->sliced,
                                     .heap = heap,
                                     .memory_trend = verdict->memory,
                                     .from_start = process->from_start && !heap->was_paused,
                                     .sparse_windows = aggregator->sampling.whole_machine};
    bool has_calls = leak_analysis_begin(&analysis);
    double traced = has_calls ? judge_calls(judging, &analysis, &suspects) : 0;
    if (can_use_scans(aggregator, heap))
        scanned_suspects_merge(aggregator, heap, &suspects, judging->sums, verdict);
    if (!verdict->is_measured) {
        count_traced(judging, &suspects, verdict);
        verdict->least_rate = least_rate_of(verdict);
    }
    array_free(&suspects.list);
    jvm_upkeep_excuse(aggregator->catalog, judging->sums, verdict);
    verdict_complete(verdict);
    if (!has_calls && !verdict->is_measured)
        return false;
    note_unexplained(heap, verdict, traced, judging->search);
    note_limits(&analysis, verdict, judging->search);
    return true;
}

void leaks_judge(const struct aggregator *aggregator, struct profile_sums *sums,
                 struct leak_search *search, struct verdict *verdict)
{
    struct judging judging = {aggregator, sums, search, 0};
    int32_t pid = sums->request->pid;

    *search = (struct leak_search){0};
    *verdict = (struct verdict){0};
    array_each (id, &aggregator->holders.list) {
        const struct process_definition *process = catalog_process(aggregator->catalog, *id);
        const struct process_heap *heap = table_find(&aggregator->heaps, *id);
        struct verdict own;

        if ((pid && process->pid != pid) || !(heap->traced || heap->is_paused) || heap->replaced)
            continue;
        if (!judge_process(&judging, process, &own)) {
            search->stopped |= heap->was_paused;
            search->too_short++;
            /* Its memory was read all the same, also if the budget left it no window and no scan.
             */
            if (own.growth <= 0 || own.seconds < SHORTEST_LATE_SECONDS || heap->was_paused)
                continue;
        }
        search->growing += own.growth > 0;
        if (!verdict->process || own.growth > verdict->growth)
            *verdict = own;
    }
    sites_choose(aggregator, sums, judging.groups);
}
