/* The one way to guess when freed blocks were born.
 *
 * A recording counts the frees of old blocks by cohort, which is a range of birth epochs. If an
 * edge of a selection cuts through that range, the frees are split as the stack's live blocks of
 * those epochs are. */
#pragma once

#include "model/epoch.h"
#include "model/epoch_range.h"

/* Fewer blocks than this are the residue of rounding. */
#define NO_BLOCKS 1e-6

/* Its births are taken to be even over its epochs. */
struct cohort {
    struct epoch_range born;
    double blocks; /* that were really seen */
};

static inline struct epoch_range count_births(const struct count *count)
{
    return (struct epoch_range){count->born_first, count->born_last};
}

static inline struct cohort count_cohort(const struct count *count)
{
    return (struct cohort){count_births(count), quantity_seen(count->amount)};
}

/* Set `freed`, and offer it all the live cohorts before anything else is asked. */
struct cohort_split {
    struct cohort freed;
    double candidates; /* the live blocks that the freed ones can be */
};

/* How many of the candidates are of this cohort, and were born within `range`. */
static inline double cohort_split_candidates(const struct cohort_split *split, struct cohort live,
                                             struct epoch_range range)
{
    return MAX(live.blocks, 0) * range_share(live.born, range_common(split->freed.born, range));
}

static inline void cohort_split_offer(struct cohort_split *split, struct cohort live)
{
    split->candidates += cohort_split_candidates(split, live, ALL_EPOCHS);
}

/* The blocks that a live cohort has left once it has given its share. There must be candidates. */
static inline double cohort_split_rest(const struct cohort_split *split, struct cohort live)
{
    double taken = MAX(split->freed.blocks, 0) / split->candidates;
    double rest = 1 - taken * range_share(live.born, split->freed.born);

    return live.blocks * MAX(rest, 0);
}

/* A stack's live cohorts, for one selection. */
struct cohorts {
    ARRAY(struct cohort) list;
};

/* Old cohorts merge, though never across an edge of `selected`, so that their number grows with
 * the logarithm of `now`. */
void cohorts_add(struct cohorts *cohorts, struct cohort cohort, uint32_t now,
                 struct epoch_range selected);
/* Takes out freed blocks, and gives the likely share of them that was born in `selected`. */
double cohorts_remove(struct cohorts *cohorts, struct cohort freed, struct epoch_range selected);
