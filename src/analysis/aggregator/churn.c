#include "analysis/aggregator/churn.h"
#include "model/cohort.h"

void churn_add(struct table *pairs, const struct count *count, struct epoch_range selected)
{
    double share = count->metric == METRIC_CHURN ? 1 : range_share(count_births(count), selected);

    if (!count->origin || share <= 0)
        return;

    struct churn_pair *pair = table_put(pairs, (uint64_t)count->stack << 32 | count->origin);
    quantity_add(count->metric == METRIC_CHURN ? &pair->in_call : &pair->in_selection,
                 quantity_portion(count->amount, share), 1);
    pair->estimate |= share < 1;
}

static bool has_both_stacks(uint64_t key, void *pair, void *catalog)
{
    (void)pair;
    return catalog_stack(catalog, (uint32_t)(key >> 32)) && catalog_stack(catalog, (uint32_t)key);
}

void churn_forget(struct table *pairs, const struct catalog *catalog)
{
    table_filter(pairs, has_both_stacks, (void *)catalog);
}
