/* Tells the stacks whose blocks are old and still growing from pools, caches and churn. */
#ifndef MEMTRACE_PROFILE_LEAKS_H
#define MEMTRACE_PROFILE_LEAKS_H

#include "profile.h"

/* Sets `suspicion` in the entries, one for each stack, of those that are suspects. */
void leaks_judge(const struct ledger *ledger, int32_t pid, struct profile_entry *entries,
                 struct leak_search *out);

#endif
