/* Finds the leaks that many callers share, none of whose stacks shows enough alone. */
#pragma once

#include "analysis/leaks/traced/leak_analysis.h"

/* For the candidates that are no suspects by themselves. */
void groups_judge(struct leak_analysis *analysis);
/* Completes the groups, once their members' rates are settled. */
void groups_total(struct leak_analysis *analysis);
