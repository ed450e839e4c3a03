/* What the kernel and our privileges allow. Each thing is tried, not told from a version. */
#pragma once

#include "app/doctor/findings.h"

/* It comes before the processes, since it finds the features. */
void check_machine(struct findings *findings);
