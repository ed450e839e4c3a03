/* What the ledger keeps for each stack and each process. */
#ifndef MEMTRACE_PROFILE_ACCOUNT_H
#define MEMTRACE_PROFILE_ACCOUNT_H

#include "cohort.h"

struct heap {
    struct amount live;
    uint64_t peak_actual;
    uint32_t peak_epoch; /* the highest of the selected epochs; 0 before the first */
    bool seen;
};

struct account {
    struct amount live;
    struct amount allocated;
    struct amount temporary;
    /* Saved when the stack first changes in or after `peak_epoch`. If that is not its heap's
     * peak epoch, it has not changed since, and `live` is the figure. */
    struct amount at_peak;
    uint32_t peak_epoch;
    uint32_t interval; /* the one that the next two belong to */
    struct amount interval_growth;
    struct amount interval_allocated;

    /* Kept only when the filter leaves out some births. */
    struct amount selected;
    bool estimate;
    struct cohorts cohorts;
};

bool filter_cuts_births(const struct ledger_filter *filter);

/* Update `selected`, and come before the change to `live`. */
void account_select_births(struct account *account, const struct count *count, uint32_t now,
                           struct epoch_range births);
void account_select_frees(struct account *account, const struct count *count,
                          struct epoch_range births);
void account_select_nothing(struct account *account);

#endif
