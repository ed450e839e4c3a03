#include "trace/kernel/watchpoints.h"

#include "memtrace.skel.h"
#include "shared.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TIMED_ROUNDS 4
#define TIMED_WRITES 16

/* Neither a forked child nor a new program keeps it. */
static struct perf_event_attr event_for(uint64_t address)
{
    return (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof(struct perf_event_attr),
                                    .bp_type = HW_BREAKPOINT_W,
                                    .bp_addr = address,
                                    .bp_len = HW_BREAKPOINT_LEN_8,
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_ADDR,
                                    .disabled = !address,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .inherit = 1,
                                    .inherit_thread = 1,
                                    .remove_on_exec = 1};
}

static int open_event(uint64_t address, pid_t thread)
{
    struct perf_event_attr event = event_for(address);

    return (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

int watchpoint_open(const struct kernel *kernel, pid_t thread, struct descriptors *events)
{
    int fd = open_event(0, thread);

    if (fd < 0)
        return -errno;
    *array_add(&events->list) = fd;
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(kernel->skeleton->progs.memory_access))
               ? -errno
               : 0;
}

bool watchpoints_move(const struct descriptors *events, uint64_t address)
{
    struct perf_event_attr event = event_for(address);
    bool is_moved = true;

    array_each (fd, &events->list)
        is_moved &= !(address ? ioctl(*fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &event)
                              : ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0));
    return is_moved;
}

/* Where the trap comes first, BPF would read the old value, and the kernel must step the thread
 * over the write. Some kernels do not do that for BPF, and a step makes a store-exclusive fail.
 * Either would keep the thread at that instruction. */
uint64_t watchpoint_time_trap(void)
{
    volatile uint64_t word = 0;
    int fd = WATCHPOINTS_TRAP_AFTER_WRITE ? open_event((uintptr_t)&word, 0) : -1;
    uint64_t least_ns = UINT64_MAX, seen = 0;

    if (fd < 0)
        return 0;
    for (int round = 0; round < TIMED_ROUNDS; round++) {
        uint64_t began_ns = clock_now_ns();

        for (int i = 0; i < TIMED_WRITES; i++)
            word++;
        least_ns = MIN(least_ns, clock_now_ns() - began_ns);
    }
    if (read(fd, &seen, sizeof(seen)) != sizeof(seen))
        seen = 0;
    close(fd);
    return seen >= word ? least_ns / TIMED_WRITES + 1 : 0;
}
