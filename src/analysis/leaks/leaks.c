/* Sets up each process's trial, and sums up what the trials could and could not see. */
#include "analysis/leaks/leaks.h"
#include "analysis/leaks/leak_analysis.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define SHORTEST_COUNTED_NS (1900 * NS_PER_MS)
#define SHORTEST_WINDOWED_NS (4900 * NS_PER_MS)
#define LEAST_GROWTH (32.0 * 1024)
/* A leak that leaves this many samples on average is found about 19 times in 20. */
#define SURE_SAMPLES 20

#define AS_GROUNDS(id, name, meaning) [id] = {name, meaning, NULL},
const struct term grounds_terms[GROUNDS_COUNT] = {LEAK_GROUNDS(AS_GROUNDS)};

/* The slice in [first, last] whose start is nearest to `ns`. */
static size_t nearest_edge(const struct sliced_time *sliced, size_t first, size_t last, double ns)
{
    size_t best = first;

    for (size_t i = first; i <= last; i++)
        if (fabs((double)sliced->slices[i].span.start_ns - ns) <
            fabs((double)sliced->slices[best].span.start_ns - ns))
            best = i;
    return best;
}

/* Whether some slice of its time has had no window. */
static bool has_gaps(const struct trial *trial)
{
    for (size_t i = 0; i + 1 < trial->sliced->count; i++) {
        if (trial->sliced->slices[i].span.start_ns >= trial->heap->span.start_ns &&
            trial->heap->slices[i].windows <= 0)
            return true;
    }
    return false;
}

/* The running sum is the better witness, if it has run for the last half of the time. */
static void choose_span(struct trial *trial)
{
    const struct process_heap *heap = trial->heap;
    struct span counted = {MAX(heap->span.start_ns, heap->windowed_until_ns), heap->span.end_ns};
    bool by_sum = 2 * span_seconds(counted) >= span_seconds(heap->span);

    trial->span = by_sum ? counted : heap->span;
    /* So it is in rounds, without multi links, and while a debt is paid off. */
    trial->takes_turns = !by_sum && (trial->takes_turns || has_gaps(trial));
    /* Nothing is known of the births since its last turn. */
    if (trial->takes_turns)
        trial->span.end_ns = MAX(heap->last_window_ns, trial->span.start_ns);
    trial->mode = !by_sum ? HEAP_WINDOWED : heap->sample_bytes ? HEAP_SAMPLED : HEAP_EXACT;
}

/* Moves the inner edges so that the parts have about as many windows each. */
static void cut_by_windows(struct trial *trial)
{
    const struct heap_slice *slices = trial->heap->slices;
    size_t *edges = trial->edges, with_windows[MOST_SLICES], count = 0;

    for (size_t i = edges[EARLY]; i < edges[PART_COUNT]; i++)
        if (slices[i].windows > 0)
            with_windows[count++] = i;
    if (count < PART_COUNT)
        return;
    /* A window stands for the time before it. */
    edges[MIDDLE] = with_windows[count / 3 - 1] + 1;
    edges[RECENT] = with_windows[2 * count / 3 - 1] + 1;
}

/* Returns false if the time is too short to tell. */
static bool cut_in_parts(struct trial *trial)
{
    const struct sliced_time *sliced = trial->sliced;
    const struct time_slice *slices = sliced->slices;
    struct span span = trial->span;
    uint64_t shortest =
        heap_mode_has(trial->mode, MODE_USES_WINDOWS) ? SHORTEST_WINDOWED_NS : SHORTEST_COUNTED_NS;
    size_t first = 0, end = sliced->count, *edges = trial->edges;

    while (first < end && slices[first].span.end_ns <= span.start_ns)
        first++;
    while (end > first && slices[end - 1].span.start_ns >= span.end_ns)
        end--;
    if (end - first < PART_COUNT || trial->heap->span.end_ns - span.start_ns < shortest)
        return false;

    double start = (double)span.start_ns, third = (double)(span.end_ns - span.start_ns) / 3;
    edges[EARLY] = first;
    edges[MIDDLE] = nearest_edge(sliced, first + 1, end - 2, start + third);
    edges[RECENT] = nearest_edge(sliced, edges[MIDDLE] + 1, end - 1, start + 2 * third);
    edges[PART_COUNT] = end;
    if (trial->takes_turns)
        cut_by_windows(trial);
    for (int part = 0; part < PART_COUNT; part++) {
        trial->seconds[part] =
            span_seconds((struct span){MAX(slices[edges[part]].span.start_ns, span.start_ns),
                                       MIN(slices[edges[part + 1] - 1].span.end_ns, span.end_ns)});
        for (size_t i = edges[part]; i < edges[part + 1]; i++) {
            trial->windows[part] += trial->heap->slices[i].windows;
            trial->samples[part] += trial->heap->slices[i].samples;
        }
        if (trial->seconds[part] <= 0 || (trial->takes_turns && trial->windows[part] <= 0))
            return false;
    }
    trial->later_seconds = trial->seconds[MIDDLE] + trial->seconds[RECENT];
    return true;
}

/* The last reading of memory before a slice. It is empty if there was none. */
static const struct reading *reading_before(const struct trial *trial, size_t slice)
{
    size_t index = slice - 1;

    while (index && !trial->heap->slices[index].memory.ns)
        index--;
    return &trial->heap->slices[index].memory;
}

struct memory_rates trial_memory_since(const struct trial *trial, size_t slice)
{
    const struct reading *from = reading_before(trial, slice);
    const struct reading *to = reading_before(trial, trial->edges[PART_COUNT]);
    double seconds = span_seconds((struct span){from->ns, to->ns});
    double touched = to->resident - from->resident, data = to->data - from->data;

    if (!from->ns || seconds <= 0)
        return (struct memory_rates){0};
    return (struct memory_rates){touched >= LEAST_GROWTH ? touched / seconds : 0,
                                 data >= LEAST_GROWTH ? data / seconds : 0};
}

struct court {
    const struct aggregator *aggregator;
    struct profile_sums *sums;
    uint32_t *places; /* by entry: its place among its trial's candidates, from 1 */
};

/* NULL for a stack that the request leaves out, or if none that reads like it holds anything. */
static struct candidate *candidate_of(const struct court *court, struct trial *trial, size_t stack)
{
    struct profile_entry *entry = profile_sums_find(court->sums, stack);

    if (!entry)
        return NULL;

    uint32_t *place = &court->places[entry - court->sums->entries.items];
    if (!*place) {
        array_add(&trial->candidates)->entry = entry;
        *place = (uint32_t)trial->candidates.count;
    }
    return &trial->candidates.items[*place - 1];
}

static void enter_account(const struct court *court, struct trial *trial, size_t index)
{
    const struct heap_stats *blocks = court->aggregator->stacks.items[index].heap;
    struct candidate *candidate = blocks ? candidate_of(court, trial, index) : NULL;

    if (!candidate || !blocks->history)
        return;
    quantity_add(&candidate->held, blocks->live, 1);
    history_add(&candidate->history, blocks->history);
    for (size_t i = trial->edges[MIDDLE]; i < MOST_SLICES; i++) {
        double born = blocks->history->slices[i].born.bytes;

        candidate->later.actual = wrapping_add(candidate->later.actual, whole_number(born), 1);
        candidate->by_evidence[EVIDENCE_NONE] += born;
    }
}

static void enter_survivors(const struct court *court, struct trial *trial)
{
    struct epoch_range later = {trial->sliced->slices[trial->edges[MIDDLE]].epochs.first,
                                UINT32_MAX};

    array_each (survivor, &trial->heap->survivors) {
        struct candidate *candidate = candidate_of(court, trial, survivor->stack);
        struct quantity part =
            quantity_portion(survivor->quantity, range_share(survivor->born, later));

        if (!candidate)
            continue;
        history_move(&candidate->history, trial->sliced, survivor->born,
                     seen_amount_of(survivor->quantity), 1);
        quantity_add(&candidate->later, part, 1);
        candidate->by_evidence[survivor->evidence] += (double)part.actual;
    }
}

static double age_of_slice(const struct trial *trial, size_t index)
{
    const struct time_slice *slice = &trial->sliced->slices[index];
    uint64_t start_ns = MAX(slice->span.start_ns, trial->heap->span.start_ns);

    return span_seconds((struct span){start_ns, trial->span.end_ns}) +
           span_seconds((struct span){slice->stopped_ns, trial->sliced->stopped_ns});
}

/* Blocks are taken to be spread evenly over their slice. */
void candidate_find_ages(const struct trial *trial, const struct candidate *candidate)
{
    struct suspicion *suspicion = &candidate->entry->suspicion;
    const struct stack_slice *slices = candidate->history.slices;
    double all = 0, older = 0;

    for (size_t i = 0; i < trial->edges[PART_COUNT]; i++)
        all += fmax(slices[i].born.seen, 0);

    double unaged = round(seen_amount_of(candidate->entry->amount).seen - all);
    if (unaged > 0 &&
        trial->aggregator->filter.births.first < trial->sliced->slices->epochs.first) {
        suspicion->ages_cut = true;
        suspicion->oldest_seconds = suspicion->median_seconds = age_of_slice(trial, 0);
        older = unaged;
        all += unaged;
    }
    for (size_t i = 0; i < trial->edges[PART_COUNT] && older < all / 2; i++) {
        struct span span = trial->sliced->slices[i].span;
        double seen = slices[i].born.seen;

        if (seen <= 0)
            continue;
        span.start_ns = MAX(span.start_ns, trial->heap->span.start_ns);

        double age = age_of_slice(trial, i);
        if (older <= 0)
            suspicion->oldest_seconds = fmax(age - span_seconds(span) / (seen + 1), 0);
        suspicion->median_seconds = fmax(age - span_seconds(span) * (all / 2 - older) / seen, 0);
        older += seen;
    }
}

static void note_unexplained(const struct trial *trial, double suspected,
                             struct leak_search *search)
{
    double traced = 0, survivors = 0, growth = trial->memory.resident * trial->later_seconds;
    double lately = reading_before(trial, trial->edges[PART_COUNT])->resident -
                    reading_before(trial, trial->edges[RECENT])->resident;

    for (size_t i = trial->edges[MIDDLE]; i < trial->edges[PART_COUNT]; i++)
        traced += trial->heap->slices[i].traced_change;
    array_each (candidate, &trial->candidates)
        survivors += (double)candidate->later.actual;
    traced = fmax(fmax(traced, suspected * trial->later_seconds),
                  heap_mode_has(trial->mode, MODE_USES_WINDOWS) ? survivors : 0);
    /* Growth within a few samples says nothing about a sampled heap. */
    if (growth < fmax(NOTABLE_GROWTH, 8 * (double)trial->heap->sample_bytes) || lately < growth / 8)
        return;
    if (traced < growth / 4)
        search->unexplained_rate += trial->memory.resident;
    else if (suspected < trial->memory.resident / 4)
        search->unattributed_rate += trial->memory.resident;
}

/* Of several processes, the one that was seen worst sets each limit. */
static void note_limits(const struct trial *trial, struct leak_search *search)
{
    const struct process_heap *heap = trial->heap;

    search->seconds = search->judged++ ? fmin(search->seconds, span_seconds(trial->span))
                                       : span_seconds(trial->span);
    if (heap_mode_has(trial->mode, MODE_COUNTS_CALLS)) {
        search->blocks = FEWEST_SEEN;
    } else if (heap_mode_has(trial->mode, MODE_SAMPLES_BYTES)) {
        search->bytes = fmax(search->bytes, SURE_SAMPLES * (double)heap->sample_bytes);
    } else {
        double one_in = floor(heap->window_samples / SURE_SAMPLES);

        search->one_in = search->windowed ? fmin(search->one_in, one_in) : one_in;
        search->large_blocks = heap->watched_growth && (search->large_blocks || !search->windowed);
        search->windowed = true;
    }
}

static void hold_trial(const struct court *court, struct trial *trial, struct leak_search *search)
{
    double suspected = 0;

    array_each (index, &trial->heap->stacks.list)
        enter_account(court, trial, *index);
    if (heap_mode_has(trial->mode, MODE_USES_WINDOWS)) {
        enter_survivors(court, trial);
        trial_judge_survivors(trial);
    } else {
        trial_judge_sums(trial);
    }
    trial_total_groups(trial);
    trial_judge_onsets(trial);
    array_each (candidate, &trial->candidates) {
        struct suspicion *suspicion = &candidate->entry->suspicion;

        if (!suspicion->grounds)
            continue;
        suspicion->estimate = heap_mode_has(trial->mode, MODE_ESTIMATES);
        suspected += suspicion->rate;
        if (!suspicion->group.number)
            candidate_find_ages(trial, candidate);
    }
    note_unexplained(trial, suspected, search);
    note_limits(trial, search);
    array_free(&trial->candidates);
}

/* The clock of the slices ran on through its pauses, which would pass for those of its stacks. */
static bool is_patchy(const struct process_heap *heap)
{
    return heap->missed_ns > (heap->span.end_ns - heap->span.start_ns) / 4;
}

void leaks_judge(const struct aggregator *aggregator, struct profile_sums *sums,
                 struct leak_search *out)
{
    struct court court = {aggregator, sums, memory_new(sums->entries.count + 1, sizeof(uint32_t))};
    int32_t pid = sums->request->pid;
    uint32_t groups = 0;

    *out = (struct leak_search){0};
    array_each (id, &aggregator->holders.list) {
        const struct process_definition *process = catalog_process(aggregator->catalog, *id);
        const struct process_heap *heap = table_find(&aggregator->heaps, *id);
        struct trial trial = {.aggregator = aggregator,
                              .groups = groups,
                              .sliced = &aggregator->sliced,
                              .heap = heap,
                              .from_start = process->from_start && !heap->was_paused,
                              .takes_turns = aggregator->sampling.whole_machine};

        if ((pid && process->pid != pid) || !(heap->traced || heap->is_paused) || heap->replaced)
            continue;
        choose_span(&trial);
        if (!heap->traced || is_patchy(heap) || !cut_in_parts(&trial)) {
            out->stopped |= heap->was_paused;
            out->too_short++;
            continue;
        }
        trial.memory = trial_memory_since(&trial, trial.edges[MIDDLE]);
        hold_trial(&court, &trial, out);
        groups = trial.groups;
    }
    free(court.places);
}
