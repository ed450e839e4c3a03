/* Finds the leaks that began too late for the rules of the whole time. */
#pragma once

#include "analysis/leaks/leak_analysis.h"

void onsets_judge(struct leak_analysis *analysis);
