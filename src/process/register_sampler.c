#include "process/register_sampler.h"

#include "base/descriptors.h"
#include "binary/arch/calling_convention.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLOCK_PERIOD_NS (100 * NS_PER_US)
#define RING_PAGES 2 /* the first is the header */

struct register_sampler {
    /* The clock finds a thread that keeps running, and the switches one that wakes only briefly. */
    int clock;
    int switches; /* -1 without the right to sample in the kernel */
    struct perf_event_mmap_page *ring;
};

static int open_event(pid_t thread, uint64_t config, uint64_t period, bool is_of_kernel)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof(attributes),
                                         .config = config,
                                         .sample_period = period,
                                         .sample_type = PERF_SAMPLE_REGS_USER,
                                         .sample_regs_user = perf_general_registers(),
                                         .disabled = 1,
                                         .exclude_kernel = !is_of_kernel};

    return (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

struct register_sampler *register_sampler_open(pid_t thread)
{
    struct register_sampler *sampler = memory_new(1, sizeof(*sampler));

    sampler->switches = open_event(thread, PERF_COUNT_SW_CONTEXT_SWITCHES, 1, true);
    sampler->clock =
        open_event(thread, PERF_COUNT_SW_CPU_CLOCK, CLOCK_PERIOD_NS, sampler->switches >= 0);
    sampler->ring = mmap(NULL, RING_PAGES * (size_t)getpagesize(), PROT_READ | PROT_WRITE,
                         MAP_SHARED, sampler->clock, 0);
    if (sampler->ring == MAP_FAILED) {
        register_sampler_close(sampler);
        return NULL;
    }
    /* Each event turns itself off after its sample. */
    ioctl(sampler->clock, PERF_EVENT_IOC_REFRESH, 1);
    if (!ioctl(sampler->switches, PERF_EVENT_IOC_SET_OUTPUT, sampler->clock))
        ioctl(sampler->switches, PERF_EVENT_IOC_REFRESH, 1);
    return sampler;
}

size_t register_sampler_read(struct register_sampler *sampler,
                             uint64_t registers[MOST_SAMPLED_REGISTERS])
{
    struct perf_event_mmap_page *ring = sampler->ring;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    size_t count = (size_t)__builtin_popcountll(perf_general_registers());

    /* The few samples never wrap around. */
    while (ring->data_tail < head && head <= ring->data_size) {
        const struct perf_event_header *record =
            (const void *)((const char *)ring + ring->data_offset + ring->data_tail);
        const uint64_t *words = (const uint64_t *)(record + 1);

        ring->data_tail += record->size;
        if (record->type != PERF_RECORD_SAMPLE || words[0] == PERF_SAMPLE_REGS_ABI_NONE)
            continue;
        for (size_t i = 0; i < count; i++)
            registers[i] = words[i + 1];
        return count;
    }
    return 0;
}

void register_sampler_close(struct register_sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->ring != MAP_FAILED)
        munmap(sampler->ring, RING_PAGES * (size_t)getpagesize());
    close_if_open(sampler->switches);
    close_if_open(sampler->clock);
    free(sampler);
}
