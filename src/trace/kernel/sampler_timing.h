/* What the CPU sampler costs a thread beside its program, timed on the calling thread. */
#pragma once

#include "base/base.h"

struct sampler_costs {
    uint64_t interrupt_ns;
    uint64_t switch_ns; /* to start the clock's timer and to stop it, as at each turn on a CPU */
};

/* Takes a few milliseconds. What cannot be timed is 0. */
struct sampler_costs sampler_time_costs(void);
