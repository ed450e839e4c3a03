/* Starts, changes and ends a process's heap mode. */
#pragma once

#include "trace/processes/process_table.h"

/* Holds at once, in place of any change that was requested. It moves no probe. */
void mode_set(struct traced_process *process, enum heap_mode mode);
/* Asks for a cut, after which the scheduler makes the change. */
void mode_request(struct traced_process *process, enum heap_mode mode);
/* Before the last cut, takes its triggers out and keeps any probes from coming back. */
void mode_end(struct traced_process *process);
/* The share of its time that its windows may cost. */
double mode_window_share(const struct traced_process *process);
/* From `now` on, the probes that stay in its mode count calls. `allowance_ns` is that of a window.
 */
void mode_begin(struct traced_process *process, uint64_t now, uint64_t allowance_ns);
/* The same for its first mode. */
void mode_start(struct traced_process *process, uint64_t now);
/* Starts a new process in its parent's mode, or without one in none. */
void mode_inherit(struct traced_process *child, struct traced_process *parent);
