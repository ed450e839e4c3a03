/* /metrics, in Prometheus's text format. The names are listed in docs/reference/serving.md. */
#pragma once

#include "app/serve/push_queue.h"
#include "app/session/watcher.h"

/* So many processes have series of their own for each of memory and CPU. */
#define METRICS_TOP_PROCESSES 25

void prometheus_write_run(FILE *out, const struct aggregator *aggregator, const struct live *live);
void prometheus_write_pushes(FILE *out, struct push_stats stats);
