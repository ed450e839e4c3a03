/* Keeps a JVM that is warming up from having suspects. Its compilers, its collector and its class
 * loading all allocate blocks that stay, for minutes after its start. */
#pragma once

#include "analysis/leaks/verdict.h"
#include "analysis/sums/sums.h"

/* Clears those of the process's suspects that have gained no more than that explains. Their growth
 * stays in the verdict, as no cause. */
void jvm_upkeep_excuse(const struct catalog *catalog, struct profile_sums *sums,
                       struct verdict *verdict);
