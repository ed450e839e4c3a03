#include "trace/kernel/samplers.h"

#include "memtrace.skel.h"
#include "trace/kernel/perf_event.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct perf_event_attr event_for(struct sampler sampler, const struct sampling *sampling)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE, .size = sizeof(event)};

    if (sampler.kind != SAMPLER_CPU) {
        event.config = PERF_COUNT_SW_PAGE_FAULTS;
        event.sample_type = PERF_SAMPLE_ADDR;
        event.sample_period = sampler.period;
    } else if (sampling->cpu == CPU_CYCLES) {
        event.type = PERF_TYPE_HARDWARE;
        event.config = PERF_COUNT_HW_CPU_CYCLES;
        event.freq = 1;
        event.sample_freq = sampling->frequency;
    } else {
        event.config = PERF_COUNT_SW_CPU_CLOCK;
        event.sample_period = NS_PER_S / sampling->frequency;
    }
    return event;
}

static bool has_cycle_counter(const struct sampling *sampling)
{
    struct perf_event_attr event = event_for(CPU_SAMPLER, sampling);

    event.disabled = 1;
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

void sampling_fit_to_kernel(struct sampling *sampling)
{
    long limit = kernel_file_number("/proc/sys/kernel/perf_event_max_sample_rate");
    bool by_kernel = limit > 0 && limit < MAX_FREQUENCY;

    if (sampling->cpu == CPU_OFF)
        return;
    if (!by_kernel)
        limit = MAX_FREQUENCY;
    if (sampling->frequency > limit) {
        log_line("sampling at %ld Hz rather than %u: that is %s", limit, sampling->frequency,
                 by_kernel ? "the limit in kernel.perf_event_max_sample_rate" : "memtrace's limit");
        sampling->frequency = (uint32_t)limit;
    }
    if (sampling->cpu == CPU_CYCLES && !has_cycle_counter(sampling))
        sampling->cpu = CPU_CLOCK;
}

static int program_for(const struct kernel *kernel, struct sampler sampler)
{
    const struct memtrace_bpf *skeleton = kernel->skeleton;
    const struct bpf_program *const programs[] = {
        [SAMPLER_CPU] = skeleton->progs.cpu_sample,
        [SAMPLER_FAULTS] = skeleton->progs.fault_sample,
        [SAMPLER_GROWTH] = skeleton->progs.page_fault,
        [SAMPLER_TOUCHES] = skeleton->progs.memory_access,
    };

    return bpf_program__fd(programs[sampler.kind]);
}

int kernel_sample_thread(struct kernel *kernel, struct sampler sampler, pid_t thread, bool children,
                         struct descriptors *links)
{
    struct perf_event_attr event = event_for(sampler, &kernel->sampling);

    event.inherit = 1;
    event.inherit_thread = !children;
    return perf_link_create(&event, (struct perf_place){thread, -1, 0, NULL},
                            program_for(kernel, sampler), 0, links);
}

int kernel_sample_in_bursts(struct kernel *kernel, pid_t thread, uint32_t factor,
                            struct descriptors *links, struct descriptors *switches)
{
    struct perf_event_attr event = event_for(CPU_SAMPLER, &kernel->sampling);

    event.sample_period /= factor;
    event.disabled = event.inherit = event.inherit_thread = 1;
    return perf_link_create(&event, (struct perf_place){thread, -1, 0, switches},
                            program_for(kernel, CPU_SAMPLER), 0, links);
}

void kernel_switch_samplers(const struct descriptors *switches, bool on)
{
    array_each (event, &switches->list)
        ioctl(*event, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int kernel_sample_cpus(struct kernel *kernel, struct sampler sampler, int cgroup_fd,
                       struct descriptors *links)
{
    struct perf_event_attr event = event_for(sampler, &kernel->sampling);
    struct perf_place place = {cgroup_fd, 0, cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0, NULL};

    event.exclude_idle = event.type == PERF_TYPE_SOFTWARE;
    for (; place.cpu < libbpf_num_possible_cpus(); place.cpu++) {
        int result = perf_link_create(&event, place, program_for(kernel, sampler), 0, links);

        /* That CPU is offline. */
        if (result && result != -ENODEV)
            return result;
    }
    return 0;
}

void kernel_visit_threads(const struct kernel *kernel)
{
    const struct bpf_link *link = kernel->skeleton->links.visit_thread;
    int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    char none;

    if (fd < 0)
        return;
    while (read(fd, &none, 1) < 0 && errno == EAGAIN)
        continue;
    close(fd);
}
