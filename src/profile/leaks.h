/* Tells the stacks whose blocks are old and still growing from pools, caches and churn. */
#ifndef MEMTRACE_PROFILE_LEAKS_H
#define MEMTRACE_PROFILE_LEAKS_H

#include "sums.h"

/* Sets `suspicion` in the entries of the suspects. Each stack with an account has its entry. */
void leaks_judge(const struct ledger *ledger, struct profile_sums *sums, struct leak_search *out);

#endif
