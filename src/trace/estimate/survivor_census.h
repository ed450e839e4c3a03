/* Counts the survivors as the live heap. docs/reference/leaks.md explains the rules. */
#pragma once

#include "trace/estimate/survivors.h"

/* Adds those that pass as METRIC_SURVIVOR. */
void survivors_census(struct survivors *survivors, uint64_t now, uint32_t epoch, struct sums *sums);
