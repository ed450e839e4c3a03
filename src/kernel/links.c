/* Uprobes for one process, by the best means that the kernel has. */
#include "kernel.h"
#include "perf.h"

#include "memtrace.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLOSER_STACK_BYTES (256U << 10)

struct closing {
    pthread_t thread;
};

int multi_link_create(const struct multi_link *link)
{
    /* The part of union bpf_attr that this command reads; older headers lack it. */
    struct {
        uint32_t program, target, attach_type, flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, multi_flags, pid, padding;
    } attributes = {
        .program = (uint32_t)link->program,
        .attach_type = (uint32_t)link->attach_type,
        .path = (uintptr_t)link->path,
        .offsets = (uintptr_t)link->offsets,
        .counter_offsets = (uintptr_t)link->semaphores,
        .cookies = (uintptr_t)link->cookies,
        .count = link->count,
        .pid = (uint32_t)link->pid,
    };
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

    return fd < 0 ? -errno : fd;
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
static int perf_links_create(const struct multi_link *link, struct descriptors *links)
{
    int type = (int)kernel_file_number("/sys/bus/event_source/devices/uprobe/type");

    for (uint32_t i = 0; type >= 0 && i < link->count; i++) {
        struct perf_event_attr attributes = {
            .type = (uint32_t)type,
            .size = sizeof(attributes),
            .config = link->semaphores ? link->semaphores[i] << 32 : 0,
            .uprobe_path = (uintptr_t)link->path,
            .probe_offset = link->offsets[i],
        };
        int result = perf_link_create(&attributes, (struct perf_place){link->pid, -1, 0, NULL},
                                      link->program, link->cookies[i], links);

        if (result)
            return result;
    }
    return type < 0 ? type : 0;
}

static int links_create(const struct multi_link *link, struct descriptors *links)
{
    if (!link->attach_type)
        return perf_links_create(link, links);

    int fd = multi_link_create(link);
    if (fd < 0)
        return fd;
    *array_add(&links->list) = fd;
    return 0;
}

void site_list_add(struct site_list *sites, uint64_t offset, uint64_t semaphore, uint64_t cookie)
{
    *array_add(&sites->offsets) = offset;
    *array_add(&sites->semaphores) = semaphore;
    *array_add(&sites->cookies) = cookie;
}

void site_list_free(struct site_list *sites)
{
    array_free(&sites->offsets);
    array_free(&sites->semaphores);
    array_free(&sites->cookies);
}

/* `link` says how to attach. */
static int attach_list(const struct site_list *sites, struct multi_link link,
                       struct descriptors *links)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", object_fd(sites->object));
    link.path = path;
    link.offsets = sites->offsets.items;
    link.semaphores = sites->semaphores.items;
    link.cookies = sites->cookies.items;
    link.count = (uint32_t)sites->offsets.count;
    return link.count ? links_create(&link, links) : 0;
}

/* Sites start to trap in this order, and stop in the reverse. The hot ones thus trap for the
 * shortest time, and the ends of calls are in place for as long as their entries. */
static int rank_of(const struct probe_site *site)
{
    return 2 * site->hot + (site->cookie.role != ROLE_RETURN);
}

static struct site_list list_sites(const struct probe_plan *plan)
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

static const struct memtrace_bpf *choose_link(struct kernel *kernel, pid_t pid, pid_t thread,
                                              struct multi_link *link)
{
    bool multi = kernel_uses_multi_links(kernel, pid, thread);

    *link = (struct multi_link){.pid = thread, .attach_type = multi ? ATTACH_UPROBE_MULTI : 0};
    return multi ? kernel->skeleton : kernel_perf_programs(kernel);
}

int kernel_attach_triggers(struct kernel *kernel, const struct site_list *sites, pid_t pid,
                           pid_t thread, struct descriptors *links)
{
    struct multi_link link;
    const struct memtrace_bpf *skeleton = choose_link(kernel, pid, thread, &link);

    if (!skeleton)
        return -ENOTSUP;
    link.program = bpf_program__fd(skeleton->progs.trigger_hit);
    return attach_list(sites, link, links);
}

int kernel_attach(struct kernel *kernel, const struct probe_plan *plan, pid_t pid, pid_t thread,
                  struct descriptors *links)
{
    struct multi_link link;
    const struct memtrace_bpf *skeleton = choose_link(kernel, pid, thread, &link);

    if (!skeleton)
        return -ENOTSUP;
    link.program = bpf_program__fd(skeleton->progs.heap_entry);

    struct site_list sites = list_sites(plan);
    int result = attach_list(&sites, link, links);
    site_list_free(&sites);
    return result;
}

int kernel_attach_idle(struct kernel *kernel, const char *path, uint64_t offset, pid_t pid,
                       struct descriptors *links)
{
    struct multi_link link = {
        .program = bpf_program__fd(kernel->skeleton->progs.idle),
        .attach_type = kernel->features.has[FEATURE_MULTI_LINKS] ? ATTACH_UPROBE_MULTI : 0,
        .path = path,
        .pid = pid,
        .offsets = &offset,
        .cookies = &(uint64_t){0},
        .count = 1,
    };

    return links_create(&link, links);
}

/* A child inherits the breakpoints, and under a multi link it traps on them for ever. Removing any
 * link from a site takes the breakpoint out of every process that no other link wants. */
void kernel_free_children_of_sites(struct kernel *kernel, const struct site_list *sites, pid_t pid)
{
    struct descriptors links = {0};
    struct multi_link link = {
        .program = bpf_program__fd(kernel->skeleton->progs.idle),
        .attach_type = ATTACH_UPROBE_MULTI,
        .pid = pid,
    };

    if (kernel->features.has[FEATURE_MULTI_LINKS])
        attach_list(sites, link, &links);
    kernel_detach(kernel, &links);
}

void kernel_free_children(struct kernel *kernel, const struct probe_plan *plan, pid_t pid)
{
    struct site_list sites = list_sites(plan);

    kernel_free_children_of_sites(kernel, &sites, pid);
    site_list_free(&sites);
}

static void *close_descriptor(void *fd)
{
    close((int)(intptr_t)fd);
    return (void *)(uintptr_t)clock_thread_ns();
}

void kernel_detach(struct kernel *kernel, struct descriptors *links)
{
    pthread_attr_t attributes;

    kernel_is_detaching(kernel, false);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_BYTES);
    for (size_t i = links->list.count; i--;) {
        intptr_t fd = links->list.items[i];
        pthread_t thread;

        if (pthread_create(&thread, &attributes, close_descriptor, (void *)fd))
            close((int)fd);
        else
            array_add(&kernel->closing)->thread = thread;
    }
    pthread_attr_destroy(&attributes);
    array_free(&links->list);
}

bool kernel_is_detaching(struct kernel *kernel, bool wait)
{
    size_t kept = 0;

    array_each (closing, &kernel->closing) {
        void *cpu_ns = NULL;

        if (wait ? pthread_join(closing->thread, &cpu_ns)
                 : pthread_tryjoin_np(closing->thread, &cpu_ns))
            kernel->closing.items[kept++] = *closing;
        kernel->closing_cpu_ns += (uintptr_t)cpu_ns;
    }
    kernel->closing.count = kept;
    return kept > 0;
}
