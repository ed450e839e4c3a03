/* Takes on the processes that the user has named, and with --follow their descendants. */
#pragma once

#include "trace/processes/process_table.h"

/* These do the work of capture_attach and capture_expect. */
int targets_attach(struct process_table *processes, pid_t pid, struct error *error);
int targets_expect(struct process_table *processes, pid_t pid, char *const *paths, size_t count,
                   struct error *error);
/* Adds the descendants that the attached processes have now. One that cannot be traced is told of
 * and counted as a loss. */
void targets_adopt_children(struct process_table *processes);
