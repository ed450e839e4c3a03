/* Decides when windows open and close, so that the slowdown stays within the budget. A policy says
 * who gets them: per_process.h for named processes, and round_robin.h for a whole machine. */
#pragma once

#include "trace/events/events.h"

struct scheduler *scheduler_new(struct event_reader *events);
void scheduler_free(struct scheduler *scheduler);
/* Gives the named processes their first modes, and attaches what those need. */
int scheduler_prepare(struct scheduler *scheduler, struct error *error);
/* Counting starts, as of the context's `start_ns`. */
void scheduler_start(struct scheduler *scheduler);
/* Does what is due. Returns when it wants to run again. */
uint64_t scheduler_tick(struct scheduler *scheduler);
/* While any window is open, when the latest one opened; otherwise 0. */
uint64_t scheduler_open_since_ns(const struct scheduler *scheduler);
/* No window spans the end of an epoch. */
void scheduler_before_cut(struct scheduler *scheduler);
/* Ends what auto_mode_begin_switch has begun. */
void scheduler_finish_switch(struct scheduler *scheduler, struct traced_process *process);
/* Closes the window of a process that has exited, if it has one. */
void scheduler_note_exit(struct scheduler *scheduler, struct traced_process *process);
void scheduler_free_process(struct traced_process *process);
