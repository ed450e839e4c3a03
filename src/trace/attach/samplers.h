/* Starts the CPU and fault samplers. */
#pragma once

#include "trace/kernel/samplers.h"
#include "trace/processes/process_table.h"

int samplers_attach(const struct traced_process *process, struct sampler sampler,
                    struct descriptors *links);
/* Opens a directory of the cgroup v2 tree. The caller closes `*fd` also after a failure. */
int samplers_open_cgroup(const char *cgroup, int *fd, struct error *error);
/* Starts those that the options ask for. `cgroup_fd` may be -1. */
int samplers_start(struct process_table *processes, int cgroup_fd, struct descriptors *links,
                   struct error *error);
