/* `memtrace doctor`: what this kernel, these privileges and a process allow. */
#pragma once

#include "binary/symbol/symbolizer.h"
#include "trace/plan/plan.h"

#include <stdio.h>
#include <sys/types.h>

struct doctor_options {
    const pid_t *pids;
    size_t pid_count;
    const struct debug_search *debug_search;
    struct named_functions allocator; /* borrowed */
    FILE *out;
};

/* Probes nothing but a child of its own. Returns -ENOTSUP when tracing could not work. */
int doctor_run(const struct doctor_options *options, struct error *error);
