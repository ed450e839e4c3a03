/* The suspects that traced calls give by themselves. A trace without scans has no others. */
#pragma once

#include "analysis/leaks/traced/leak_analysis.h"

/* Sets the suspicions of the analysis's candidates. */
void suspects_judge(struct leak_analysis *analysis);
