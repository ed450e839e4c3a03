/* Defines for the recording the programs that processes run. */
#pragma once

#include "trace/processes/process_table.h"

/* Makes the process's current program known, from `epoch` on. It takes over `name`. */
void program_begin(struct traced_process *process, uint32_t id, uint32_t epoch,
                   struct program_name name, bool from_start);
void program_free(struct traced_program *program);
/* Defines the current one, and is called again when its allocators have changed. */
void program_describe(const struct traced_process *process);
/* The same, without reading anything anew. */
struct process_definition *program_define(const struct traced_program *program);
