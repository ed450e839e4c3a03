/* Follows a process from the moment that it is added, through its forks and execs, to its exit. */
#pragma once

#include "trace/events/marks.h"

/* For a process that is there before the trace. Gives -EEXIST if BPF has taken it on already. */
int lifecycle_add(struct process_table *processes, pid_t pid, struct traced_process **out,
                  struct error *error);
/* For one that BPF has taken on. */
void lifecycle_note_new(struct process_table *processes, const struct process_event *event);
void lifecycle_note_exec(struct traced_process *process, const struct process_event *event);
/* The thread that the probes were attached through has exited. */
void lifecycle_note_thread_exit(struct traced_process *process, pid_t thread);
/* The process's last events must have been handled. */
void lifecycle_note_exit(struct traced_process *process, struct marks *marks);
/* Follows that, once its window is closed. */
void lifecycle_finish_exit(struct traced_process *process);
/* Forgets the programs whose last epoch is drained, and the processes that have none left. */
void lifecycle_forget_ended(struct process_table *processes);
/* Forgets all processes, which takes their probes out. */
void lifecycle_forget_all(struct process_table *processes);
