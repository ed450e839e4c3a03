#include "trace/kernel/perf_event.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

long kernel_file_number(const char *path)
{
    FILE *file = fopen(path, "re");
    char text[24];

    if (!file)
        return -ENOTSUP;

    long number = fgets(text, sizeof(text), file) ? strtol(text, NULL, 10) : -ENOTSUP;
    fclose(file);
    return number;
}

int perf_link_create(struct perf_event_attr *attributes, struct perf_place place, int program,
                     uint64_t cookie, struct descriptors *links)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int event = (int)syscall(SYS_perf_event_open, attributes, place.thread_or_cgroup, place.cpu, -1,
                             place.flags | PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return -errno;

    int fd = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
    if (fd >= 0 && place.events)
        *array_add(&place.events->list) = event;
    else
        close(event);
    if (fd < 0)
        return fd;
    *array_add(&links->list) = fd;
    return 0;
}
