/* Moves a Python process's watchpoints from block to block, within a part of its budget, and keeps
 * the objects that stay. */
#pragma once

#include "trace/events/stacks.h"

/* Takes what a scan asks for. */
void object_watch_aim(struct traced_program *program, const struct watch_aims *aims);
/* Returns when it wants to run again, or UINT64_MAX. */
uint64_t object_watch_tick(struct traced_process *process, struct stacks *stacks);
