/* Makes candidates of a process's stacks, one for all that read alike. */
#pragma once

#include "analysis/leaks/traced/leak_analysis.h"
#include "analysis/sums/sums.h"

/* Adds to the analysis's candidates. They point to entries, so none may be added while they last.
 */
void candidates_enter(struct leak_analysis *analysis, struct profile_sums *sums);
