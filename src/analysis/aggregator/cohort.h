/* When a stack's live blocks were born. It serves to split a group of frees whose birth epochs lie
 * on both sides of a selection's edge. */
#pragma once

#include "model/epoch_range.h"

struct cohort {
    struct epoch_range born;
    double blocks;
};

struct cohorts {
    ARRAY(struct cohort) list;
};

/* Old cohorts merge, though never across an edge of `selected`, so that their number grows with
 * the logarithm of `now`. */
void cohorts_add(struct cohorts *cohorts, struct cohort cohort, uint32_t now,
                 struct epoch_range selected);
/* Takes out freed blocks, and gives the likely share of them that was born in `selected`. */
double cohorts_remove(struct cohorts *cohorts, struct cohort freed, struct epoch_range selected);
