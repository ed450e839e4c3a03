/* Spaces a process's windows out while they have nothing new to find. */
#pragma once

#include "trace/processes/process_table.h"

/* A scan has found blocks that grow, or none. Follows `aims_set`. */
void effort_note_scan(struct traced_process *process, bool blocks_grow);
/* Brings it up to date, and gives the share of its budget that its windows should use. */
double effort_tick(struct traced_process *process, uint64_t now);
/* As a window closes: the earliest time for the next one at that effort. */
uint64_t effort_rest_until(struct traced_process *process, uint64_t now);
