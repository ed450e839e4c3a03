/* Perf events that run the sampling programs. */
#pragma once

#include "trace/kernel/kernel.h"

#define MAX_FREQUENCY 4000

/* Falls back from cycles to the clock, and lowers the frequency with a message, as it must. */
void sampling_fit_to_kernel(struct sampling *sampling);

enum sampler_kind {
    SAMPLER_CPU,
    SAMPLER_FAULTS,
    SAMPLER_GROWTH,  /* the faults that show large blocks, where there are no scans */
    SAMPLER_TOUCHES, /* those that scans look up */
};

struct sampler {
    enum sampler_kind kind;
    uint32_t period; /* one fault in so many is sampled */
};

#define CPU_SAMPLER ((struct sampler){.kind = SAMPLER_CPU})

/* Samples a thread and the threads that it starts. These links close at once. */
int kernel_sample_thread(struct kernel *kernel, struct sampler sampler, pid_t thread, bool children,
                         struct descriptors *links);
/* Likewise for the clock at `factor` times its rate, switched off. `switches` gets the events
 * for `kernel_switch_samplers`. */
int kernel_sample_in_bursts(struct kernel *kernel, pid_t thread, uint32_t factor,
                            struct descriptors *links, struct descriptors *switches);
void kernel_switch_samplers(const struct descriptors *switches, bool on);
/* Samples a cgroup, or with -1 everything. */
int kernel_sample_cpus(struct kernel *kernel, struct sampler sampler, int cgroup_fd,
                       struct descriptors *links);
/* With CPU_WALL, counts the time of the threads that are off the CPU, up to now. */
void kernel_visit_threads(const struct kernel *kernel);
