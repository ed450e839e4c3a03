/* /metrics, in Prometheus's text format. The names are listed in docs/reference/serving.md. */
#pragma once

#include "app/serve/push_queue.h"

/* So many processes have series of their own for each of memory and CPU. */
#define METRICS_TOP_PROCESSES 25

void metrics_write_run(FILE *out, const struct aggregator *aggregator, const struct live *live);
void metrics_write_pushes(FILE *out, struct deliveries deliveries);
