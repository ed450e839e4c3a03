/* A program that polls mallctl all the time must not be slowed for its rare other calls, nor lose
 * its exact figures over it. The probes on mallctl are then taken out for a while. */
#pragma once

#include "trace/processes/process_table.h"

/* Enough for thousands of calls in a row. */
#define MALLCTL_BURST_NS (5 * NS_PER_MS)

void mallctl_limit_tick(struct traced_process *process);
