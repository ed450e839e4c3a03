/* The CPU's watchpoints, as perf events that run a BPF program at each write to a word. */
#pragma once

#include "base/descriptors.h"
#include "trace/kernel/kernel.h"

/* Adds an event that is off, for a thread and those that it starts. Returns 0 or a negative errno,
 * which is -ENOSPC if the thread has no watchpoint left. */
int watchpoint_open(const struct kernel *kernel, pid_t thread, struct descriptors *events);
/* With address 0, it switches them off. Returns false if one that has a thread has refused. */
bool watchpoints_move(const struct descriptors *events, uint64_t address);
/* What a write to a watched word costs this thread, without the program; or 0 if none is seen. */
uint64_t watchpoint_time_trap(void);
