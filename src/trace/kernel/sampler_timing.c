#include "trace/kernel/sampler_timing.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROUNDS 7
#define PERIOD_NS (500 * NS_PER_US)
#define LONGEST_WAIT_NS (20 * NS_PER_MS)

/* With a period of 0 it only counts, and has no timer. */
static int open_clock(uint64_t period_ns)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(event),
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = period_ns,
                                    .disabled = 1};

    return (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static uint64_t time_switches(int event)
{
    uint64_t times[ROUNDS];

    for (size_t round = 0; round < ROUNDS; round++) {
        uint64_t began_ns = clock_now_ns();

        ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
        ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
        times[round] = clock_now_ns() - began_ns;
    }
    return median_time(times, ROUNDS);
}

/* The ring tells the sampler's interrupts from all others. */
static uint64_t time_interrupts(int event, const volatile struct perf_event_mmap_page *ring)
{
    uint64_t times[ROUNDS] = {0}, until_ns = clock_now_ns() + LONGEST_WAIT_NS;

    ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
    for (size_t round = 0; round < ROUNDS; round++) {
        uint64_t before_ns = clock_now_ns(), head = ring->data_head;

        for (uint64_t now = before_ns; ring->data_head == head && now < until_ns;) {
            before_ns = now;
            now = clock_now_ns();
        }
        if (ring->data_head != head)
            times[round] = clock_now_ns() - before_ns;
    }
    return median_time(times, ROUNDS);
}

struct sampler_costs sampler_time_costs(void)
{
    int sampling = open_clock(PERIOD_NS), counting = open_clock(0);
    size_t ring_bytes = 2 * (size_t)getpagesize();
    void *ring = mmap(NULL, ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, sampling, 0);
    struct sampler_costs costs = {0};

    if (ring != MAP_FAILED) {
        uint64_t with_timer_ns = time_switches(sampling), without_ns = time_switches(counting);

        costs.switch_ns = with_timer_ns - MIN(without_ns, with_timer_ns);
        costs.interrupt_ns = time_interrupts(sampling, ring);
        munmap(ring, ring_bytes);
    }
    close(sampling);
    close(counting);
    return costs;
}
