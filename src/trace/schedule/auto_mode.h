/* Chooses each process's mode. `auto` traces exactly while the budget allows that, and otherwise in
 * windows. A mode changes only at a cut. */
#pragma once

#include "trace/events/events.h"

/* Chooses the first mode of a process that is there before the trace, and attaches what that
 * needs. Nothing is counted yet. */
int auto_mode_prepare(struct traced_process *process, struct error *error);
/* Says which of them `auto` has put into windows. */
void auto_mode_explain_all(const struct process_table *processes);
/* Takes the probes out of a process that is traced exactly and has used up its credit. */
void auto_mode_tick(struct traced_process *process);
/* Takes what window_close has given. */
void auto_mode_note_window(struct traced_process *process, double slowdown);
/* After a cut, changes the process's mode if that is due. Returns whether it did. Handles events
 * meanwhile. */
bool auto_mode_switch(struct event_reader *events, struct traced_process *process);
