/* How a process's anonymous RSS and swap went, by the reading at the end of each epoch. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/leaks/trend.h"

/* It neither `grew` nor `grows` unless it gained LEAST_GAIN. */
struct trend memory_trend(const struct aggregator *aggregator, const struct process_heap *heap);
