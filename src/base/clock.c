#include "base/base.h"

#include <stdlib.h>
#include <time.h>

uint64_t clock_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

uint64_t clock_now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

uint64_t clock_unix_ns(void)
{
    return clock_ns(CLOCK_REALTIME);
}

uint64_t clock_thread_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int by_length(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;

    return (one > other) - (one < other);
}

uint64_t median_time(uint64_t *times, size_t count)
{
    qsort(times, count, sizeof(*times), by_length);
    return times[count / 2];
}
