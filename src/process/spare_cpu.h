/* How much CPU time goes unused that memtrace could have had. */
#pragma once

#include "base/base.h"

#include <sched.h>

struct spare_cpu;

/* /proc and the cgroups' mount points are looked for below `root`. It counts from `now` on. */
struct spare_cpu *spare_cpu_new(const char *root, uint64_t now);
void spare_cpu_free(struct spare_cpu *meter);
/* Since the last call: the idle time of these CPUs, or what the quota of a cgroup that memtrace is
 * in has left, if that is less. A cgroup can use more than its quota for a while, so it can be
 * negative. The kernel counts idle time in steps of 10 ms. */
int64_t spare_cpu_take(struct spare_cpu *meter, const cpu_set_t *cpus, uint64_t now);
/* Whether a cgroup that memtrace is in has a quota. */
bool spare_cpu_has_quota(void);
