#include "model/cohort.h"

#include <stdlib.h>

#define FEW_COHORTS 16
/* A merged cohort spans at most its age divided by this. */
#define AGE_PER_SPAN 2

static int by_birth(const void *left, const void *right)
{
    const struct cohort *one = left, *other = right;

    return (one->born.first > other->born.first) - (one->born.first < other->born.first);
}

static bool absorb(struct cohort *older, const struct cohort *next, uint32_t now,
                   struct epoch_range selected)
{
    struct epoch_range both = {older->born.first, MAX(older->born.last, next->born.last)};
    double share = range_share(both, selected);
    bool within = next->born.last <= older->born.last;
    bool old_enough = both.last - both.first <= (now - both.last) / AGE_PER_SPAN;

    if (!within && (!old_enough || (share > 0 && share < 1)))
        return false;
    *older = (struct cohort){both, older->blocks + next->blocks};
    return true;
}

static void compact(struct cohorts *cohorts, uint32_t now, struct epoch_range selected)
{
    struct cohort *items = cohorts->list.items;
    size_t kept = 0;

    qsort(items, cohorts->list.count, sizeof(*items), by_birth);
    array_each (cohort, &cohorts->list)
        if (cohort->blocks > NO_BLOCKS &&
            !(kept && absorb(&items[kept - 1], cohort, now, selected)))
            items[kept++] = *cohort;
    cohorts->list.count = kept;
}

void cohorts_add(struct cohorts *cohorts, struct cohort cohort, uint32_t now,
                 struct epoch_range selected)
{
    if (cohorts->list.count >= FEW_COHORTS && cohorts->list.count == cohorts->list.capacity)
        compact(cohorts, now, selected);
    *array_add(&cohorts->list) = cohort;
}

double cohorts_remove(struct cohorts *cohorts, struct cohort freed, struct epoch_range selected)
{
    struct cohort *newest =
        cohorts->list.count ? &cohorts->list.items[cohorts->list.count - 1] : NULL;
    struct cohort_split split = {.freed = freed};
    double inside = 0;

    /* Most blocks are freed in the epoch of their birth. */
    if (newest && freed.born.first == freed.born.last && newest->born.first == freed.born.first &&
        newest->born.last == freed.born.last && freed.blocks >= 0 &&
        freed.blocks <= newest->blocks) {
        newest->blocks -= freed.blocks;
        cohorts->list.count -= newest->blocks < NO_BLOCKS;
        return range_share(freed.born, selected);
    }
    array_each (cohort, &cohorts->list) {
        if (cohort->born.last < freed.born.first || cohort->born.first > freed.born.last)
            continue;
        cohort_split_offer(&split, *cohort);
        inside += cohort_split_candidates(&split, *cohort, selected);
    }
    if (split.candidates < NO_BLOCKS)
        return range_share(freed.born, selected);
    array_each (cohort, &cohorts->list)
        if (cohort->born.last >= freed.born.first && cohort->born.first <= freed.born.last)
            cohort->blocks = cohort_split_rest(&split, *cohort);
    return inside / split.candidates;
}
