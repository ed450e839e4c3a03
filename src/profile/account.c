/* Follows which of a stack's live blocks were born within the selection. */
#include "account.h"

#include <math.h>

bool filter_cuts_births(const struct ledger_filter *filter)
{
    return filter->births.first > 1 || filter->births.last < filter->epochs.last;
}

static int64_t scale(int64_t value, double share)
{
    if (share >= 1)
        return value;
    return share > 0 ? llround((double)value * share) : 0;
}

/* A whole number of the blocks, with their share of the bytes. */
static struct amount portion(struct amount amount, double share)
{
    int64_t blocks = scale(amount.blocks, share);

    if (amount.blocks)
        share = (double)blocks / (double)amount.blocks;
    return (struct amount){blocks, scale(amount.requested, share), scale(amount.actual, share)};
}

static struct cohort cohort_from(const struct count *count)
{
    return (struct cohort){{count->born_first, count->born_last}, (double)count->amount.blocks};
}

void account_select_births(struct account *account, const struct count *count, uint32_t now,
                           struct epoch_range births)
{
    struct cohort cohort = cohort_from(count);
    double share = range_share(cohort.born, births);

    cohorts_add(&account->cohorts, cohort, now, births);
    amount_add(&account->selected, portion(count->amount, share), 1);
    account->estimate |= share > 0 && share < 1;
}

static int64_t within(int64_t value, int64_t most)
{
    if (value > most)
        value = most;
    return value < 0 ? 0 : value;
}

void account_select_frees(struct account *account, const struct count *count,
                          struct epoch_range births)
{
    struct cohort cohort = cohort_from(count);
    double share = range_share(cohort.born, births);
    double likely = cohorts_remove(&account->cohorts, cohort, births);
    struct amount *selected = &account->selected;
    struct amount left = account->live;

    amount_add(&left, count->amount, -1);
    if (!left.blocks) {
        account_select_nothing(account);
        return;
    }
    if (share > 0 && share < 1) {
        /* With all the live blocks on one side of the edge, there is nothing to guess. */
        bool one_side = !selected->blocks || selected->blocks == account->live.blocks;

        account->estimate |= !one_side;
        share = account->estimate ? likely : selected->blocks != 0;
    }
    amount_add(selected, portion(count->amount, share), -1);
    if (account->estimate)
        *selected = (struct amount){within(selected->blocks, left.blocks),
                                    within(selected->requested, left.requested),
                                    within(selected->actual, left.actual)};
}

void account_select_nothing(struct account *account)
{
    account->selected = (struct amount){0};
    account->estimate = false;
    account->cohorts.list.count = 0;
}
