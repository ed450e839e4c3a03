#include "analysis/leaks/traced/suspects.h"
#include "analysis/leaks/traced/candidate.h"
#include "analysis/leaks/traced/groups.h"

#include <math.h>
#include <stdlib.h>

static int most_blocks_first(const void *left, const void *right)
{
    const struct candidate *one = left, *other = right;

    return (one->later_blocks < other->later_blocks) - (one->later_blocks > other->later_blocks);
}

/* A full cache that replaces blocks from before the attach grows in the trace alone: each new block
 * has its free of an untraced one. Sampling cannot count those frees. Memory that grows with the
 * stack speaks against it, but not if it grows far faster, and so for another reason. */
static void dismiss_replacements(struct leak_analysis *analysis)
{
    double older_frees = 0, blocks = 0, unbacked = 0;
    double memory = fmax(analysis->memory.resident, analysis->memory.data);
    bool counted = heap_mode_has(analysis->mode, MODE_COUNTS_CALLS);

    for (size_t i = analysis->edges[MIDDLE]; i < analysis->edges[PART_COUNT]; i++)
        older_frees += analysis->heap->slices[i].older_frees;
    array_each (candidate, &analysis->candidates) {
        blocks += candidate->later_blocks;
        unbacked += candidate->entry->suspicion.rate;
    }
    if (!counted || unbacked >= NOTABLE_SHARE * analysis->memory.resident)
        unbacked -= memory;
    if (analysis->from_start || blocks <= 0 || (counted && blocks < (1 - MOST_OF_IT) * older_frees))
        return;
    qsort(analysis->candidates.items, analysis->candidates.count, sizeof(struct candidate),
          most_blocks_first);
    array_each (candidate, &analysis->candidates) {
        struct suspicion *suspicion = &candidate->entry->suspicion;

        if (candidate->later_blocks <= 0 || unbacked < suspicion->rate / 2 ||
            (counted && older_frees < candidate->later_blocks / GROWTH_SLACK))
            continue;
        older_frees -= candidate->later_blocks;
        unbacked -= suspicion->rate;
        *suspicion = (struct suspicion){0};
    }
}

/* Shares out the growth of memory among the firm or the weak suspects, within what their samples
 * allow. `explained` is taken already. Returns the rate that they got. */
static double share_out_growth(struct leak_analysis *analysis, bool weak, double explained)
{
    double likely = 0, least = 0, settled = 0, given = 0;

    array_each (candidate, &analysis->candidates) {
        const struct suspicion *suspicion = &candidate->entry->suspicion;

        if (!suspicion->evidence || (suspicion->evidence == EVIDENCE_WEAK) != weak)
            continue;
        least += suspicion->range.low;
        *(suspicion->evidence == EVIDENCE_LARGE ? &settled : &likely) += suspicion->rate;
    }

    double growth = fmax(leak_analysis_growth_behind(analysis, least) - explained - settled, 0);
    array_each (candidate, &analysis->candidates) {
        struct suspicion *suspicion = &candidate->entry->suspicion;
        struct range *range = &suspicion->range;

        if (!suspicion->evidence || (suspicion->evidence == EVIDENCE_WEAK) != weak)
            continue;
        if (range->low > leak_analysis_growth_limit(analysis))
            range->low = 0;
        range->high = fmin(range->high, leak_analysis_growth_limit(analysis));
        if (suspicion->evidence != EVIDENCE_LARGE) {
            double part = growth * suspicion->rate / likely;

            suspicion->from_memory = part >= range->low && part <= range->high;
            suspicion->rate = fmin(fmax(part, range->low), range->high);
        }
        given += suspicion->rate;
    }
    return given;
}

/* If several suspects claim more than memory has gained, one is a cache that replaces its blocks.
 * Scans will tell which, so none is firm until they have. */
static void await_scans(struct leak_analysis *analysis)
{
    double claimed = 0;
    unsigned count = 0;

    array_each (candidate, &analysis->candidates) {
        const struct suspicion *suspicion = &candidate->entry->suspicion;

        claimed += suspicion->rate;
        count +=
            suspicion->evidence && suspicion->evidence != EVIDENCE_WEAK && !suspicion->group.number;
    }
    if (count < 2 || claimed <= GROWTH_SLACK * leak_analysis_growth_behind(analysis, claimed))
        return;
    array_each (candidate, &analysis->candidates)
        if (candidate->entry->suspicion.evidence)
            candidate->entry->suspicion.evidence = EVIDENCE_WEAK;
}

static void share_out_among_survivors(struct leak_analysis *analysis)
{
    if (analysis->aggregator->sampling.scans)
        await_scans(analysis);

    double firm = share_out_growth(analysis, false, 0);

    if (firm < leak_analysis_growth_behind(analysis, firm) / 2) {
        share_out_growth(analysis, true, firm);
        return;
    }
    array_each (candidate, &analysis->candidates)
        if (candidate->entry->suspicion.evidence == EVIDENCE_WEAK)
            candidate->entry->suspicion = (struct suspicion){0};
}

void suspects_judge(struct leak_analysis *analysis)
{
    bool by_windows = heap_mode_has(analysis->mode, MODE_USES_WINDOWS);

    if (by_windows && analysis->memory.resident <= 0 && analysis->memory.data <= 0)
        return;
    array_each (candidate, &analysis->candidates)
        candidate_judge(analysis, candidate);
    groups_judge(analysis);
    if (by_windows)
        share_out_among_survivors(analysis);
    else
        dismiss_replacements(analysis);
    groups_total(analysis);
    array_each (candidate, &analysis->candidates) {
        struct suspicion *suspicion = &candidate->entry->suspicion;

        if (!suspicion->evidence)
            continue;
        suspicion->estimate = heap_mode_has(analysis->mode, MODE_ESTIMATES);
        if (!suspicion->group.number)
            candidate_find_ages(analysis, candidate);
    }
}
