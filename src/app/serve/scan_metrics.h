/* What /metrics says of the last scans. */
#pragma once

#include "analysis/aggregator/aggregator.h"

#include <stdio.h>

struct suppressions;

struct metric_processes {
    const struct process_totals *const *running;
    size_t count;
    size_t listed; /* the first so many get series of their own */
};

void scan_metrics_write(FILE *out, const struct aggregator *aggregator,
                        const struct suppressions *suppressions, struct metric_processes processes);
