/* How much more memory memtrace can take before something has to be reclaimed by force. */
#pragma once

#include "base/base.h"

/* The least of what the machine, each cgroup that memtrace is in and its own resource limits leave.
 * File cache counts as spare, and swap does not. UINT64_MAX if no limit can be read. */
uint64_t memory_spare(void);
/* The same, with /proc and the cgroups' mount points looked for below `root`. */
uint64_t memory_spare_below(const char *root);
