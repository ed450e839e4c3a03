/* Tells what the probes on an allocator turn out not to see, or not to know exactly. */
#pragma once

#include "trace/processes/process_table.h"

/* Before an epoch is collected, counts the unknown functions in use and notes the sizes that are
 * guesses. `files` is all zeroes at first, and keeps what is known from one call to the next. */
void allocator_checks_run(struct process_table *processes, struct table *files);
void allocator_checks_free(struct table *files);
