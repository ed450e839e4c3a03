/* Tries probes on a throw-away child, to learn whether they work and what they cost. */
#pragma once

#include "trace/guard/client.h"

/* Tells the BPF programs what each kind of trap costs. Comes right after `guard_start`. */
int guard_time_traps(struct guard *guard, struct kernel *kernel, struct error *error);
