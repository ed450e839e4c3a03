/* Has windows open and close so that the slowdown stays within the budget, by one of the policies
 * of policy.h. */
#pragma once

#include "trace/schedule/window.h"

/* It starts as all zeroes. */
struct scheduler {
    struct windows windows;
    struct window_policy *policy; /* NULL if the heap is not traced */
};

/* Gives the named processes their first modes, and attaches what those need. */
int scheduler_prepare(struct scheduler *scheduler, struct event_reader *events,
                      struct error *error);
/* Counting starts, as of the context's `start_ns`. */
void scheduler_start(struct scheduler *scheduler);
/* Does what is due. Returns when it wants to run again. */
uint64_t scheduler_tick(struct scheduler *scheduler);
/* No window spans the end of an epoch. */
void scheduler_before_cut(struct scheduler *scheduler);
/* Once the epoch is drained, makes the changes of mode that were requested. */
void scheduler_after_cut(struct scheduler *scheduler);
/* Closes the window of a process that has exited, if it has one. */
void scheduler_note_exit(struct scheduler *scheduler, struct traced_process *process);
void scheduler_free(struct scheduler *scheduler);
