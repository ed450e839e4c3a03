/* Blocks that came and went, by the stacks that allocated and freed them. */
#pragma once

#include "model/catalog.h"
#include "model/epoch_range.h"

/* `pairs` are keyed by the id of the stack that freed << 32 | that of the one that allocated. */
struct churn_pair {
    struct quantity in_selection;
    struct quantity in_call;
    bool estimate; /* of the first: the selection cuts through births that were counted together */
};

/* Takes a METRIC_FREED_BY or a METRIC_CHURN of one of the `selected` epochs. */
void churn_add(struct table *pairs, const struct count *count, struct epoch_range selected);
/* Follows `catalog_forget`. */
void churn_forget(struct table *pairs, const struct catalog *catalog);
