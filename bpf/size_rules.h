/* The usable size that each allocator gives a request. Compiled for BPF and for the host. */
#ifndef MEMTRACE_SIZE_RULES_H
#define MEMTRACE_SIZE_RULES_H

#include <linux/types.h>

#define SIZE_PAGE 4096ULL

static inline __u64 size_round_up(__u64 size, __u64 step)
{
    return (size + step - 1) & ~(step - 1);
}

/* The largest power of two that is at most `value`; 1 for 0. */
static inline __u64 size_floor_power(__u64 value)
{
    value |= value >> 1;
    value |= value >> 2;
    value |= value >> 4;
    value |= value >> 8;
    value |= value >> 16;
    value |= value >> 32;
    return (value >> 1) + 1;
}

/* `header` is the word before the block. A chunk in the heap also uses the next one's first word;
 * one with a mapping of its own cannot. */
static inline __u64 size_glibc(__u64 header)
{
    return (header & ~7ULL) - (header & 2 ? 16 : 8);
}

/* Four classes to each doubling, none finer than the quantum. */
static inline __u64 size_jemalloc_class(__u64 size, __u64 quantum)
{
    if (size <= 8)
        return 8;

    __u64 step = size_floor_power(size - 1) / 4;
    return size_round_up(size, step > quantum ? step : quantum);
}

#define JEMALLOC_FIRST_LARGE_CLASS (4 * SIZE_PAGE)

static inline __u64 size_jemalloc(__u64 size, __u64 align, __u64 quantum)
{
    if (!align)
        return size_jemalloc_class(size, quantum);
    if (size >= JEMALLOC_FIRST_LARGE_CLASS)
        return size_jemalloc_class(size, quantum);
    if (align > SIZE_PAGE)
        return JEMALLOC_FIRST_LARGE_CLASS;
    return size_jemalloc_class(size_round_up(size ? size : 1, align), quantum);
}

#endif
