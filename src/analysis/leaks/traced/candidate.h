/* The rules that make one stack a suspect by itself. */
#pragma once

#include "analysis/leaks/traced/leak_analysis.h"

/* What it has gained after the early part. */
struct seen_amount candidate_gain(const struct leak_analysis *analysis,
                                  const struct candidate *candidate);
/* Sets its suspicion if it is a suspect: by ever more blocks, or by ever larger ones. */
void candidate_judge(const struct leak_analysis *analysis, struct candidate *candidate);
void candidate_find_ages(const struct leak_analysis *analysis, const struct candidate *candidate);
