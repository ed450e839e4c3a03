#include "analysis/leaks/traced/enter.h"

struct candidate_lookup {
    struct profile_sums *sums;
    struct table places; /* an entry's index to its place among the candidates, from 1 */
};

/* NULL for a stack that the request leaves out, or if none that reads like it holds anything. */
static struct candidate *candidate_of(struct candidate_lookup *lookup,
                                      struct leak_analysis *analysis, size_t stack)
{
    struct profile_entry *entry = profile_sums_find(lookup->sums, stack);

    if (!entry)
        return NULL;

    uint32_t *place = table_put(&lookup->places, (uint64_t)(entry - lookup->sums->entries.items));
    if (!*place) {
        array_add(&analysis->candidates)->entry = entry;
        *place = (uint32_t)analysis->candidates.count;
    }
    return &analysis->candidates.items[*place - 1];
}

static void enter_blocks(struct candidate_lookup *lookup, struct leak_analysis *analysis,
                         size_t index)
{
    const struct heap_stats *blocks = analysis->aggregator->stacks.items[index].heap;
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

static void enter_survivors(struct candidate_lookup *lookup, struct leak_analysis *analysis)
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

static bool once_held_blocks(const struct heap_stats *blocks)
{
    for (size_t i = 0; blocks && blocks->history && i < MOST_SLICES; i++)
        if (blocks->history->slices[i].change.seen > 0 || blocks->history->slices[i].surviving > 0)
            return true;
    return false;
}

void candidates_enter(struct leak_analysis *analysis, struct profile_sums *sums)
{
    struct candidate_lookup lookup = {sums, TABLE_OF(uint32_t)};

    /* Without those that hold nothing any more, a cache with many callers would seem to grow. */
    array_each (index, &analysis->heap->stacks.list)
        if (once_held_blocks(analysis->aggregator->stacks.items[*index].heap))
            profile_sums_entry(sums, *index, false);
    array_each (index, &analysis->heap->stacks.list)
        enter_blocks(&lookup, analysis, *index);
    if (heap_mode_has(analysis->mode, MODE_USES_WINDOWS))
        enter_survivors(&lookup, analysis);
    table_free(&lookup.places);
}
