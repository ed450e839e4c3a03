#ifndef MEMTRACE_PROFILE_TALLY_H
#define MEMTRACE_PROFILE_TALLY_H

#include "profile.h"

/* Whether the latest epoch is. */
static inline bool ledger_is_selected(const struct ledger *ledger)
{
    return ledger->epoch >= ledger->filter.epochs.first &&
           ledger->epoch <= ledger->filter.epochs.last;
}

/* Adds to each period that the latest epoch belongs to. */
void tally_add(struct ledger *ledger, struct tally *tally, const struct figures *figures);
/* Likewise. It follows the epoch's `tally_add`. */
void tally_add_sizes(const struct ledger *ledger, struct tally *tally,
                     const struct size_histogram *sizes);
void tally_clear(struct tally *tally, enum period period);
void tally_free(struct tally *tally);

#endif
