/* Tells the stacks whose blocks are old and still growing from pools, caches and churn. */
#pragma once

#include "analysis/profile/sums.h"

/* Sets `suspicion` in the entries of the suspects. Each stack with heap stats has its entry. */
void leaks_judge(const struct aggregator *aggregator, struct profile_sums *sums,
                 struct leak_search *out);
