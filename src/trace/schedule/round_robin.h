/* The policy for a whole machine: its processes take turns at windows, under one budget. */
#pragma once

#include "trace/schedule/policy.h"

/* The caller frees it. */
struct schedule *round_robin_new(struct windows *windows);
/* Comes before each step of the scheduler. Gives the process of the latest window, or NULL. */
struct traced_process *round_robin_begin_step(struct schedule *schedule, uint64_t now);
/* When the next step is due. */
uint64_t round_robin_next_step(const struct schedule *schedule);
