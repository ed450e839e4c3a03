/* Attaches the probes on a process's allocator, and on the paths by which its heap grows. */
#pragma once

#include "trace/processes/process_table.h"

int heap_probes_attach(struct traced_process *process, struct error *error);
/* Adds those of its plans from `first` on. */
int heap_probes_attach_from(struct traced_process *process, size_t first, struct error *error);
/* Lets the probes that are to stay count calls, unless they are out. */
void heap_probes_begin_counting(struct traced_process *process);
/* Puts those that stay back after an obstacle, if that has gone. */
void heap_probes_restore(struct traced_process *process);
/* Replaces those that are in, after a change of its plans or of its attached thread. */
void heap_probes_renew(struct traced_process *process);
/* Ends the wait of --late-start. */
void heap_probes_start_late(struct traced_process *process);

void growth_probes_set(struct traced_process *process, bool watch);
bool growth_probes_are_in(const struct traced_process *process);
void growth_probes_renew(struct traced_process *process);
