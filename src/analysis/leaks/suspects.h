/* Judges all the candidates of a process, and weighs them against the growth of its memory. */
#pragma once

#include "analysis/leaks/leak_analysis.h"

/* Both set the suspicion of each candidate that is a suspect. The second is for windows. */
void suspects_judge_sums(struct leak_analysis *analysis);
void suspects_judge_survivors(struct leak_analysis *analysis);
