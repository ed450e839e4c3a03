/* jemalloc's usable size, which follows from the request and the size classes. */
#pragma once

#include "bpf/allocator/size_reader.h"

#define JEMALLOC_PAGE 4096ULL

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

/* Four classes to each doubling, none finer than the quantum. */
static inline __u64 size_jemalloc_class(__u64 size, __u64 quantum)
{
    if (size <= 8)
        return 8;

    __u64 step = size_floor_power(size - 1) / 4;
    return size_round_up(size, step > quantum ? step : quantum);
}

#define JEMALLOC_FIRST_LARGE_CLASS (4 * JEMALLOC_PAGE)

/* `most_small_align` is the largest alignment that a small class is used for. */
static inline __u64 size_jemalloc(__u64 size, __u64 align, __u64 quantum, __u64 most_small_align)
{
    if (!align || size >= JEMALLOC_FIRST_LARGE_CLASS)
        return size_jemalloc_class(size, quantum);
    if (align > most_small_align)
        return JEMALLOC_FIRST_LARGE_CLASS;
    return size_jemalloc_class(size_round_up(size ? size : 1, align), quantum);
}

static __always_inline __u64 read_jemalloc_size(const struct pending_call *call)
{
    __u8 rule = call->cookie.size_rule;
    bool has_option = rule == SIZE_JEMALLOC_PAGES || rule == SIZE_JEMALLOC_PAGES_8;
    bool is_old = rule == SIZE_JEMALLOC_5_2 || rule == SIZE_JEMALLOC_5_2_8;
    bool is_fine =
        rule == SIZE_JEMALLOC_8 || rule == SIZE_JEMALLOC_5_2_8 || rule == SIZE_JEMALLOC_PAGES_8;

    if (has_option && call->size > JEMALLOC_FIRST_LARGE_CLASS && (__u8)user_word(call->variable))
        return size_round_up(call->size, JEMALLOC_PAGE);
    return size_jemalloc(call->size, call->align, is_fine ? 8 : 16,
                         is_old ? JEMALLOC_PAGE / 2 : JEMALLOC_PAGE);
}
