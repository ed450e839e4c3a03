/* Uprobes for one process, by the best means that the kernel has. */
#include "kernel.h"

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
        .cookies = (uintptr_t)link->cookies,
        .count = link->count,
        .multi_flags = link->at_return,
        .pid = (uint32_t)link->pid,
    };
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

    return fd < 0 ? -errno : fd;
}

static int uprobe_event_type(void)
{
    FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
    char text[16];

    if (!file)
        return -ENOTSUP;

    int type = fgets(text, sizeof(text), file) ? (int)strtol(text, NULL, 10) : -ENOTSUP;
    fclose(file);
    return type;
}

/* One perf event for each site. The link holds the event, so only its descriptor is kept. */
static int perf_links_create(const struct multi_link *link, struct descriptors *links)
{
    int type = uprobe_event_type();

    for (uint32_t i = 0; type >= 0 && i < link->count; i++) {
        struct perf_event_attr attributes = {
            .type = (uint32_t)type,
            .size = sizeof(attributes),
            .config = link->at_return,
            .uprobe_path = (uintptr_t)link->path,
            .probe_offset = link->offsets[i],
        };
        LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = link->cookies[i]);
        int event =
            (int)syscall(SYS_perf_event_open, &attributes, link->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (event < 0)
            return -errno;

        int fd = bpf_link_create(link->program, event, BPF_PERF_EVENT, &options);
        close(event);
        if (fd < 0)
            return fd;
        *array_add(&links->list) = fd;
    }
    return type < 0 ? type : 0;
}

static bool wants_return_probe(const struct probe_site *site)
{
    return site->cookie.role != ROLE_FREE && site->cookie.role != ROLE_RETURN &&
           !(site->cookie.flags & PROBE_BY_SITES);
}

/* `link` says how to attach; the file and the sites come from the plan. */
static int attach_sites(const struct probe_plan *plan, struct multi_link link,
                        struct descriptors *links)
{
    uint64_t *offsets = memory_new(plan->sites.count, sizeof(*offsets));
    uint64_t *cookies = memory_new(plan->sites.count, sizeof(*cookies));
    char path[64];
    int result = 0;

    snprintf(path, sizeof(path), "/proc/self/fd/%d", object_fd(plan->object));
    /* The hot sites come last: they are then the last to start trapping and the first to stop. */
    for (int hot = 0; hot < 2; hot++) {
        array_each (site, &plan->sites) {
            if (site->hot != hot || (link.at_return && !wants_return_probe(site)))
                continue;
            offsets[link.count] = site->offset;
            memcpy(&cookies[link.count++], &site->cookie, sizeof(*cookies));
        }
    }
    link.path = path;
    link.offsets = offsets;
    link.cookies = cookies;
    if (link.count && !link.attach_type)
        result = perf_links_create(&link, links);
    else if (link.count && (result = multi_link_create(&link)) >= 0)
        *array_add(&links->list) = result;
    free(offsets);
    free(cookies);
    return result < 0 ? result : 0;
}

int kernel_attach(struct kernel *kernel, const struct probe_plan *plan, pid_t pid, pid_t thread,
                  struct descriptors *links)
{
    const bool *has = kernel->features.has;
    struct multi_link link = {.pid = has[FEATURE_MULTI_LINKS] ? pid : thread};

    if (has[FEATURE_SESSION_LINKS]) {
        link.program = bpf_program__fd(kernel->skeleton->progs.heap_session);
        link.attach_type = ATTACH_UPROBE_SESSION;
        return attach_sites(plan, link, links);
    }

    link.attach_type = has[FEATURE_MULTI_LINKS] ? ATTACH_UPROBE_MULTI : 0;
    link.program = bpf_program__fd(kernel->skeleton->progs.heap_return);
    link.at_return = true;
    int result = attach_sites(plan, link, links);
    link.program = bpf_program__fd(kernel->skeleton->progs.heap_entry);
    link.at_return = false;
    return result ? result : attach_sites(plan, link, links);
}

/* A child inherits the breakpoints, and under a multi link it traps on them for ever. Removing any
 * link from a site takes the breakpoint out of every process that no other link wants. */
void kernel_free_children(struct kernel *kernel, const struct probe_plan *plan, pid_t pid)
{
    struct descriptors links = {0};
    struct multi_link link = {
        .program = bpf_program__fd(kernel->skeleton->progs.idle),
        .attach_type = ATTACH_UPROBE_MULTI,
        .pid = pid,
    };

    if (kernel->features.has[FEATURE_MULTI_LINKS])
        attach_sites(plan, link, &links);
    kernel_detach(kernel, &links);
}

static void *close_descriptor(void *fd)
{
    close((int)(intptr_t)fd);
    return NULL;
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
        if (wait ? pthread_join(closing->thread, NULL) : pthread_tryjoin_np(closing->thread, NULL))
            kernel->closing.items[kept++] = *closing;
    }
    kernel->closing.count = kept;
    return kept > 0;
}
