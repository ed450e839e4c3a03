/* Starts a process in its heap mode. */
#pragma once

#include "trace/processes/process_table.h"

/* The share of its time that its windows may cost. */
double mode_window_share(const struct traced_process *process);
/* Has the probes that its mode keeps in count from `now` on. `allowance_ns` is that of a window. */
void mode_begin(struct traced_process *process, uint64_t now, uint64_t allowance_ns);
/* The same for its first mode. */
void mode_start(struct traced_process *process, uint64_t now);
/* Starts a new process in its parent's mode, or without one in none. */
void mode_inherit(struct traced_process *child, struct traced_process *parent);
