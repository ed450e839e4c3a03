/* Uprobes for one process, by the best means that the kernel has. */
#include "trace/kernel/kernel.h"
#include "trace/kernel/perf.h"

#include "memtrace.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

static int multi_link_create(struct probe_link link, const struct link_sites *sites,
                             struct descriptors *links)
{
    /* The part of union bpf_attr that this command reads; older headers lack it. */
    struct {
        uint32_t program, target, attach_type, flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, multi_flags, pid, padding;
    } attributes = {
        .program = (uint32_t)link.program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)sites->path,
        .offsets = (uintptr_t)sites->offsets,
        .counter_offsets = (uintptr_t)sites->semaphores,
        .cookies = (uintptr_t)sites->cookies,
        .count = sites->count,
        .pid = (uint32_t)link.pid,
    };
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

    if (fd < 0)
        return -errno;
    *array_add(&links->list) = fd;
    return 0;
}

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

/* One perf event for each site. */
static int perf_links_create(struct probe_link link, const struct link_sites *sites,
                             struct descriptors *links)
{
    int type = (int)kernel_file_number("/sys/bus/event_source/devices/uprobe/type");

    for (uint32_t i = 0; type >= 0 && i < sites->count; i++) {
        struct perf_event_attr attributes = {
            .type = (uint32_t)type,
            .size = sizeof(attributes),
            .config = sites->semaphores ? sites->semaphores[i] << 32 : 0,
            .uprobe_path = (uintptr_t)sites->path,
            .probe_offset = sites->offsets[i],
        };
        int result = perf_link_create(&attributes, (struct perf_place){link.pid, -1, 0, NULL},
                                      link.program, sites->cookies[i], links);

        if (result)
            return result;
    }
    return type < 0 ? type : 0;
}

int probe_links_create(struct probe_link link, const struct link_sites *sites,
                       struct descriptors *links)
{
    return link.is_multi ? multi_link_create(link, sites, links)
                         : perf_links_create(link, sites, links);
}

/* Bytes outside the file stay zero, as they are in its mapping. */
void site_list_add(struct site_list *sites, uint64_t offset, uint64_t semaphore, uint64_t cookie)
{
    struct link_site *site = array_add(&sites->list);
    uint64_t before = MIN(offset, SITE_BYTES_BEFORE);

    *site = (struct link_site){.offset = offset, .semaphore = semaphore, .cookie = cookie};
    (void)!pread(object_fd(sites->object), site->code.bytes + SITE_BYTES_BEFORE - before,
                 before + SITE_BYTES_FROM, (off_t)(offset - before));
}

/* Sites start to trap in this order. The hot ones thus trap for the shortest time, and the ends of
 * calls are in place before their entries. */
static int rank_of(const struct probe_site *site)
{
    return 2 * site->hot + (site->cookie.role != ROLE_RETURN);
}

struct site_list site_list_of_plan(const struct probe_plan *plan)
{
    struct site_list sites = {.object = plan->object};

    for (int rank = 0; rank < 4; rank++) {
        array_each (site, &plan->sites) {
            uint64_t cookie;

            memcpy(&cookie, &site->cookie, sizeof(cookie));
            if (rank_of(site) == rank)
                site_list_add(&sites, site->offset, 0, cookie);
        }
    }
    return sites;
}

/* A multi link finds the address space through the main thread, and none once that has gone. */
bool kernel_uses_multi_links(const struct kernel *kernel, pid_t pid, pid_t thread)
{
    return kernel->features.has[FEATURE_MULTI_LINKS] && thread == pid;
}

int kernel_choose_link(struct kernel *kernel, enum probe_program program, pid_t pid, pid_t thread,
                       struct probe_link *out)
{
    bool is_multi = kernel_uses_multi_links(kernel, pid, thread);
    const struct memtrace_bpf *skeleton =
        is_multi ? kernel->skeleton : kernel_perf_programs(kernel);

    if (!skeleton)
        return -ENOTSUP;

    const struct bpf_program *const programs[] = {
        [PROGRAM_HEAP] = skeleton->progs.heap_entry,
        [PROGRAM_TRIGGERS] = skeleton->progs.trigger_hit,
        [PROGRAM_IDLE] = skeleton->progs.idle,
    };
    *out = (struct probe_link){bpf_program__fd(programs[program]), is_multi, thread};
    return 0;
}
