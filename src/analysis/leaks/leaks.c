/* Analyses each process in turn, and sums up what the analyses could and could not see. */
#include "analysis/leaks/leaks.h"
#include "analysis/leaks/candidate.h"
#include "analysis/leaks/groups.h"
#include "analysis/leaks/onset.h"
#include "analysis/leaks/suspects.h"

#include <math.h>
#include <stdlib.h>

/* A leak that leaves this many samples on average is found about 19 times in 20. */
#define SURE_SAMPLES 20

/* Finds the candidate of a stack. */
struct candidate_lookup {
    const struct aggregator *aggregator;
    struct profile_sums *sums;
    uint32_t *places; /* by entry: its place among its process's candidates, from 1 */
};

/* NULL for a stack that the request leaves out, or if none that reads like it holds anything. */
static struct candidate *candidate_of(const struct candidate_lookup *lookup,
                                      struct leak_analysis *analysis, size_t stack)
{
    struct profile_entry *entry = profile_sums_find(lookup->sums, stack);

    if (!entry)
        return NULL;

    uint32_t *place = &lookup->places[entry - lookup->sums->entries.items];
    if (!*place) {
        array_add(&analysis->candidates)->entry = entry;
        *place = (uint32_t)analysis->candidates.count;
    }
    return &analysis->candidates.items[*place - 1];
}

static void enter_blocks(const struct candidate_lookup *lookup, struct leak_analysis *analysis,
                         size_t index)
{
    const struct heap_stats *blocks = lookup->aggregator->stacks.items[index].heap;
    struct candidate *candidate = blocks ? candidate_of(lookup, analysis, index) : NULL;

    if (!candidate || !blocks->history)
        return;
    quantity_add(&candidate->held, blocks->live.now, 1);
    history_add(&candidate->history, blocks->history);
    for (size_t i = analysis->edges[MIDDLE]; i < MOST_SLICES; i++) {
        double born = blocks->history->slices[i].born.bytes;

        candidate->later.actual = wrapping_add(candidate->later.actual, whole_number(born), 1);
        candidate->by_evidence[EVIDENCE_NONE] += born;
    }
}

static void enter_survivors(const struct candidate_lookup *lookup, struct leak_analysis *analysis)
{
    struct epoch_range later = {analysis->sliced->slices[analysis->edges[MIDDLE]].epochs.first,
                                UINT32_MAX};

    array_each (survivor, &analysis->heap->survivors) {
        struct candidate *candidate = candidate_of(lookup, analysis, survivor->stack);
        struct quantity part =
            quantity_portion(survivor->quantity, range_share(survivor->born, later));

        if (!candidate)
            continue;
        history_move(&candidate->history, analysis->sliced, survivor->born,
                     seen_amount_of(survivor->quantity), 1);
        quantity_add(&candidate->later, part, 1);
        candidate->by_evidence[survivor->evidence] += (double)part.actual;
    }
}

static void note_unexplained(const struct leak_analysis *analysis, double suspected,
                             struct leak_search *search)
{
    double traced = 0, survivors = 0, growth = analysis->memory.resident * analysis->later_seconds;
    double lately = leak_analysis_reading_before(analysis, analysis->edges[PART_COUNT])->resident -
                    leak_analysis_reading_before(analysis, analysis->edges[RECENT])->resident;

    for (size_t i = analysis->edges[MIDDLE]; i < analysis->edges[PART_COUNT]; i++)
        traced += analysis->heap->slices[i].traced_change;
    array_each (candidate, &analysis->candidates)
        survivors += (double)candidate->later.actual;
    traced = fmax(fmax(traced, suspected * analysis->later_seconds),
                  heap_mode_has(analysis->mode, MODE_USES_WINDOWS) ? survivors : 0);
    /* Growth within a few samples says nothing about a sampled heap. */
    if (growth < fmax(NOTABLE_GROWTH, 8 * (double)analysis->heap->sample_bytes) ||
        lately < growth / 8)
        return;
    if (traced < growth / 4)
        search->unexplained_rate += analysis->memory.resident;
    else if (suspected < analysis->memory.resident / 4)
        search->unattributed_rate += analysis->memory.resident;
}

/* Of several processes, the one that was seen worst sets each limit. */
static void note_limits(const struct leak_analysis *analysis, struct leak_search *search)
{
    const struct process_heap *heap = analysis->heap;

    search->seconds = search->judged++ ? fmin(search->seconds, span_seconds(analysis->span))
                                       : span_seconds(analysis->span);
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
}

static void judge_process(const struct candidate_lookup *lookup, struct leak_analysis *analysis,
                          struct leak_search *search)
{
    double suspected = 0;

    array_each (index, &analysis->heap->stacks.list)
        enter_blocks(lookup, analysis, *index);
    if (heap_mode_has(analysis->mode, MODE_USES_WINDOWS)) {
        enter_survivors(lookup, analysis);
        suspects_judge_survivors(analysis);
    } else {
        suspects_judge_sums(analysis);
    }
    groups_total(analysis);
    onsets_judge(analysis);
    array_each (candidate, &analysis->candidates) {
        struct suspicion *suspicion = &candidate->entry->suspicion;

        if (!suspicion->evidence)
            continue;
        suspicion->estimate = heap_mode_has(analysis->mode, MODE_ESTIMATES);
        suspected += suspicion->rate;
        if (!suspicion->group.number)
            candidate_find_ages(analysis, candidate);
    }
    note_unexplained(analysis, suspected, search);
    note_limits(analysis, search);
    array_free(&analysis->candidates);
}

void leaks_judge(const struct aggregator *aggregator, struct profile_sums *sums,
                 struct leak_search *out)
{
    struct candidate_lookup lookup = {aggregator, sums,
                                      memory_new(sums->entries.count + 1, sizeof(uint32_t))};
    int32_t pid = sums->request->pid;
    uint32_t groups = 0;

    *out = (struct leak_search){0};
    array_each (id, &aggregator->holders.list) {
        const struct process_definition *process = catalog_process(aggregator->catalog, *id);
        const struct process_heap *heap = table_find(&aggregator->heaps, *id);
        struct leak_analysis analysis = {.aggregator = aggregator,
                                         .groups = groups,
                                         .sliced = &aggregator->sliced,
                                         .heap = heap,
                                         .from_start = process->from_start && !heap->was_paused,
                                         .sparse_windows = aggregator->sampling.whole_machine};

        if ((pid && process->pid != pid) || !(heap->traced || heap->is_paused) || heap->replaced)
            continue;
        if (!leak_analysis_begin(&analysis)) {
            out->stopped |= heap->was_paused;
            out->too_short++;
            continue;
        }
        judge_process(&lookup, &analysis, out);
        groups = analysis.groups;
    }
    free(lookup.places);
}
