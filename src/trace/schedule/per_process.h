/* The policy for named processes and their children: each has a budget of its own, and its own
 * series of windows. */
#pragma once

#include "trace/schedule/policy.h"

struct schedule *per_process_schedule(struct windows *windows, struct traced_process *process);
/* Starts it anew, after a change of mode. */
void per_process_restart(struct windows *windows, struct traced_process *process);
/* Brings the budgets of all processes up to date. */
void per_process_account_all(struct windows *windows);
/* Follows a step of the scheduler, which has found nothing to do if `was_idle`. */
void per_process_finish_step(struct schedule *schedule, bool was_idle);
