/* One window: probes go in, allocations are recorded, frees are watched a little longer, the
 * blocks that are left get their fingerprints, and the probes come out. */
#pragma once

#include "trace/events/events.h"

/* What the windows of all processes share. */
struct windows {
    struct event_reader *events;
    unsigned open;
    uint64_t opened_ns; /* the latest */
};

/* The process's windows stand for the time from the start of its mode on. */
void window_restart(struct traced_process *process);
void window_open(struct windows *windows, struct traced_process *process);
/* Moves the open window on. Returns whether it should close. */
bool window_tick(struct traced_process *process, uint64_t now);
/* Handles events meanwhile. Returns the slowdown that probes would cause if they stayed, going by
 * this window; INFINITY if it has failed or was aimed. */
double window_close(struct windows *windows, struct traced_process *process);
/* The end of the time that its windows stand for. */
uint64_t window_covered_until_ns(const struct traced_process *process);
/* Checks the survivors that are due, unless a window is open. Returns when more are, or
 * UINT64_MAX. */
uint64_t window_check_survivors(const struct windows *windows, struct traced_process *process,
                                uint64_t now);
