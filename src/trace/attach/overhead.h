/* What the probes cost a process, and what its budget allows. BPF counts the cost, but for the time
 * of a slow detach: a perf event loses its program at once and its breakpoint much later. */
#pragma once

#include "trace/processes/process_table.h"

void overhead_init(struct traced_process *process);
/* The accounts begin now. */
void overhead_start(struct traced_process *process, uint64_t now);
/* Brings the load up to date, unless that was done a moment ago. */
void overhead_measure_load(struct traced_process *process, uint64_t now);
/* Whether it seems to serve requests. */
bool overhead_switches_often(const struct traced_process *process);

/* What the probes have cost since the last call. */
uint64_t overhead_take_cost(struct traced_process *process);
/* What the process loses to this much of our own CPU time. */
uint64_t overhead_own_cost(const struct traced_process *process, uint64_t cpu_ns);
/* Likewise of the guard's. */
uint64_t overhead_guard_cost(const struct traced_process *process, uint64_t cpu_ns);
/* States the cost of this much CPU time of the thread that names and stores. */
void overhead_account_main_thread(struct traced_process *process, uint64_t cpu_ns);
/* What its budget is charged for a cost that is not the probes'. */
double overhead_beside_windows(const struct traced_process *process, uint64_t cost_ns);
/* Charges the probes' cost and `own_ns` to its budget and its totals, and credits the work that it
 * has done. The totals also get the cost of the CPU sampler. */
void overhead_account(struct traced_process *process, uint64_t own_ns);
void overhead_lend_credit(struct traced_process *parent, struct traced_process *child);
/* Gives what an exited child has left of its credit, or its debt, back to its parent. */
void overhead_repay_credit(struct traced_process *child);

/* Lets the probes cost this much more before we must answer. If we do not, the guard acts. */
void overhead_set_limit(struct traced_process *process, uint64_t allowed_ns);
/* The same, counted from `spent_ns`, with an alarm that wakes us in time. */
void overhead_set_alarm(struct traced_process *process, uint64_t spent_ns, uint64_t allowed_ns);
/* Likewise, counted from the latest accounting. */
void overhead_renew_alarm(struct traced_process *process, uint64_t allowed_ns);

/* Follows a detach. If that is a slow one, `stall_share` of the time is charged until the
 * breakpoints have gone, and no window may open until it is over. */
void overhead_note_detach(struct traced_process *process, double stall_share);
/* While such a detach is pending, when its cost should next be taken; otherwise 0. */
uint64_t overhead_detach_due_ns(const struct traced_process *process);
