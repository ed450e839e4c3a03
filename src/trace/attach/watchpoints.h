/* Gives a process's threads their watchpoints, and takes them away. */
#pragma once

#include "trace/processes/process_table.h"

/* Its state in the kernel, or NULL while it has no watchpoints. */
struct object_watch *watchpoints_of(const struct traced_process *process);
/* All of them are off at first. Returns 0 or a negative errno. */
int watchpoints_attach(struct traced_process *process);
void watchpoints_detach(struct traced_process *process);
