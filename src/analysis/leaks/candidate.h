/* The rules that make one stack a suspect by itself. */
#pragma once

#include "analysis/leaks/leak_analysis.h"

/* What it has gained after the early part. */
struct seen_amount candidate_gain(const struct leak_analysis *analysis,
                                  const struct candidate *candidate);
/* What most of its later bytes rest on. */
enum evidence candidate_evidence(const struct candidate *candidate);
/* Both set its suspicion if it is a suspect: by ever more blocks, or by ever larger ones. */
void candidate_judge(const struct leak_analysis *analysis, struct candidate *candidate);
void candidate_judge_realloc_growth(const struct leak_analysis *analysis,
                                    struct candidate *candidate);
void candidate_find_ages(const struct leak_analysis *analysis, const struct candidate *candidate);
