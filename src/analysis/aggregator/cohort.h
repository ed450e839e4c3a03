/* When a stack's live blocks were born. It serves to split a group of frees whose birth epochs lie
 * on both sides of a selection's edge. */
#pragma once

#include "analysis/profile/profile.h"

#include <sys/param.h>

struct cohort {
    struct epoch_range born;
    double blocks;
};

struct cohorts {
    ARRAY(struct cohort) list;
};

static inline struct epoch_range range_common(struct epoch_range one, struct epoch_range other)
{
    return (struct epoch_range){MAX(one.first, other.first), MIN(one.last, other.last)};
}

/* The share of the epochs of `range`, which is not empty, that lie in `other`. */
static inline double range_share(struct epoch_range range, struct epoch_range other)
{
    struct epoch_range both = range_common(range, other);

    if (both.first > both.last)
        return 0;
    if (both.first == range.first && both.last == range.last)
        return 1;
    return ((double)(both.last - both.first) + 1) / ((double)(range.last - range.first) + 1);
}

/* Old cohorts merge, though never across an edge of `selected`, so that their number grows with
 * the logarithm of `now`. */
void cohorts_add(struct cohorts *cohorts, struct cohort cohort, uint32_t now,
                 struct epoch_range selected);
/* Takes out freed blocks, and gives the likely share of them that was born in `selected`. */
double cohorts_remove(struct cohorts *cohorts, struct cohort freed, struct epoch_range selected);
