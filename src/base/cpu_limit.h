/* Abandons a call into a library that some input keeps busy for ever. */
#pragma once

#include "base/base.h"

/* Returns false if `run` was abandoned after `limit_ns` of CPU time, or could not be limited and
 * was not called. A signal ends it at any instruction, so it must not allocate or take a lock. */
bool run_with_cpu_limit(void (*run)(void *context), void *context, uint64_t limit_ns);
