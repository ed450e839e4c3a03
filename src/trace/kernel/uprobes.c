#include "trace/kernel/uprobes.h"

#include "trace/kernel/perf_event.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

static int multi_link_create(struct probe_link link, const struct link_sites *sites, uint32_t first,
                             uint32_t count, struct descriptors *links)
{
    size_t skipped = first * sizeof(uint64_t);
    /* The part of union bpf_attr that this command reads; older headers lack it. */
    struct {
        uint32_t program, target, attach_type, flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, multi_flags, pid, padding;
    } attributes = {
        .program = (uint32_t)link.program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)sites->path,
        .offsets = (uintptr_t)sites->offsets + skipped,
        .counter_offsets = (uintptr_t)sites->semaphores + skipped,
        .cookies = (uintptr_t)sites->cookies + skipped,
        .count = count,
        .pid = (uint32_t)link.pid,
    };
    int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

    if (fd < 0)
        return -errno;
    *array_add(&links->list) = fd;
    return 0;
}

/* The kernel takes a link's sites out in the order in which they came, and for each it waits until
 * no thread of the target is within a trap. On a busy machine that can take a time slice, for as
 * long as the hot sites are in. */
static int multi_links_create(struct probe_link link, const struct link_sites *sites,
                              struct descriptors *links)
{
    uint32_t cold = sites->count - sites->hot;
    int result = cold ? multi_link_create(link, sites, 0, cold, links) : 0;

    return result || !sites->hot ? result : multi_link_create(link, sites, cold, sites->hot, links);
}

/* One perf event for each site. */
static int perf_links_create(struct probe_link link, const struct link_sites *sites,
                             struct descriptors *links)
{
    int type = (int)kernel_file_number("/sys/bus/event_source/devices/uprobe/type");
    int result = type < 0 ? type : 0;

    for (uint32_t i = 0; !result && i < sites->count; i++) {
        struct perf_event_attr attributes = {
            .type = (uint32_t)type,
            .size = sizeof(attributes),
            .config = sites->semaphores[i] << 32,
            .uprobe_path = (uintptr_t)sites->path,
            .probe_offset = sites->offsets[i],
        };

        result = perf_link_create(&attributes, (struct perf_place){link.pid, -1, 0, NULL},
                                  link.program, sites->cookies[i], links);
    }
    return result;
}

int probe_links_create(struct probe_link link, const struct link_sites *sites,
                       struct descriptors *links)
{
    return link.is_multi ? multi_links_create(link, sites, links)
                         : perf_links_create(link, sites, links);
}

/* Breakpoints and programs do not depend on whether the event counts. For one that is to start at
 * an exec, the kernel leaves setting the breakpoint to that exec. */
static struct perf_event_attr event_attributes(int id, bool sets_breakpoint)
{
    return (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = (uint64_t)id,
                                    .disabled = true,
                                    .enable_on_exec = !sets_breakpoint};
}

int probe_event_link(int id, int program, uint64_t cookie)
{
    struct perf_event_attr attributes = event_attributes(id, false);
    struct descriptors links = {0};
    int result =
        perf_link_create(&attributes, (struct perf_place){0, -1, 0, NULL}, program, cookie, &links);

    if (!result)
        result = links.list.items[0];
    array_free(&links.list);
    return result;
}

static int open_event(struct perf_event_attr attributes, pid_t thread)
{
    int event =
        (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);

    return event < 0 ? -errno : event;
}

int probe_event_open(int id, pid_t thread)
{
    return open_event(event_attributes(id, true), thread);
}

void probe_event_sweep(int id)
{
    close_if_open(open_event(event_attributes(id, false), 0));
}
