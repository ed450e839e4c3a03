/* A forked child inherits the breakpoints of a traced process. A sweep takes them out of it. */
#pragma once

#include "trace/processes/process_table.h"

/* For an event that tells of a fork, or that descendants have trapped for long. */
void sweeps_take_event(struct traced_process *process, const struct process_event *event);
/* For a followed child, once it has the probes that it is to get. */
void sweeps_release_child(const struct traced_process *child);
/* Returns when it wants to run again, or UINT64_MAX. */
uint64_t sweeps_tick(struct traced_process *process);
