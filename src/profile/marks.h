/* Keeps a ledger's marks. */
#ifndef MEMTRACE_PROFILE_MARKS_H
#define MEMTRACE_PROFILE_MARKS_H

#include "ledger.h"

/* Follows the epoch's counts. */
void marks_add(struct ledger *ledger, const struct epoch *epoch);
/* Drops so many of the oldest. */
void marks_drop(struct ledger *ledger, size_t count);
void marks_drop_until(struct ledger *ledger, uint32_t epoch);
/* Keeps to `most_marks`. */
void marks_trim(struct ledger *ledger);

#endif
