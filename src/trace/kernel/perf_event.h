/* Perf events that run a program, for uprobes and samplers alike. */
#pragma once

#include "base/descriptors.h"

#include <linux/perf_event.h>

/* The first three are as perf_event_open takes them. */
struct perf_place {
    int thread_or_cgroup;
    int cpu;
    unsigned flags;
    struct descriptors *events; /* gets the event's own descriptor too; or NULL */
};

/* Opens an event that runs `program`, and adds the link, which holds the event. */
int perf_link_create(struct perf_event_attr *attributes, struct perf_place place, int program,
                     uint64_t cookie, struct descriptors *links);
/* The number in a file of /proc or /sys, or -ENOTSUP. */
long kernel_file_number(const char *path);
