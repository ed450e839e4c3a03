/* The kernel sets a thread's clock sampler each time that it comes onto a CPU, and cancels it as it
 * leaves. In a virtual machine that takes microseconds, which is more than the budget for a server
 * that switches all the time. Such a process gets the same number of samples in short bursts. */
#pragma once

#include "trace/processes/process_table.h"

/* Does what is due. Returns when it wants to run again, or UINT64_MAX. */
uint64_t bursts_tick(struct traced_process *process);
/* Makes the samples of an epoch add up to the CPU time that the kernel has counted. That is known
 * only for one that is drained `alone`. */
void bursts_scale(struct traced_process *process, struct process_epoch *part, bool alone);
