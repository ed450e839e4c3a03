/* Reads a thread's registers without stopping it, by a perf event that fires once when the thread
 * next runs. A thread that never runs gives nothing. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

#define MOST_SAMPLED_REGISTERS 64

struct register_sampler;

/* NULL if the kernel refuses. */
struct register_sampler *register_sampler_open(pid_t thread);
/* Gives how many registers it filled from the oldest sample that has not been read, or 0. */
size_t register_sampler_read(struct register_sampler *sampler,
                             uint64_t registers[MOST_SAMPLED_REGISTERS]);
/* Does nothing with NULL. */
void register_sampler_close(struct register_sampler *sampler);
