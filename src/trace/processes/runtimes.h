/* Finds the language runtimes of each program, and tells the kernel how to read their frames. */
#pragma once

#include "trace/processes/process_table.h"

/* After its mappings have changed. */
void runtimes_follow_mappings(struct traced_process *process);
/* Before a walk is finished, which may be the first through a JVM that has just started. */
void runtimes_catch_up(struct traced_process *process);
/* The program's process may have been freed. */
void runtimes_free(const struct trace_context *context, struct traced_program *program);
