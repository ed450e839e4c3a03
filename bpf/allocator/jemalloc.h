/* jemalloc's usable size, which follows from the request and the size classes. */
#pragma once

#include "shared.h"

static inline __u64 jemalloc_page_of(__u32 build)
{
    return build & JEMALLOC_PAGE_64K ? 64 << 10 : build & JEMALLOC_PAGE_16K ? 16 << 10 : 4 << 10;
}

#define JEMALLOC_FIRST_LARGE_PAGES 4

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

static inline __u64 size_jemalloc(__u32 build, __u64 size, __u64 align)
{
    __u64 page = jemalloc_page_of(build), quantum = build & JEMALLOC_QUANTUM_8 ? 8 : 16;

    if (!align || size >= JEMALLOC_FIRST_LARGE_PAGES * page)
        return size_jemalloc_class(size, quantum);
    if (align > (build & JEMALLOC_BEFORE_5_3 ? page / 2 : page))
        return JEMALLOC_FIRST_LARGE_PAGES * page;
    return size_jemalloc_class(size_round_up(size ? size : 1, align), quantum);
}

#ifdef __bpf__
#include "bpf/allocator/size_reader.h"

static __always_inline __u64 read_jemalloc_size(const struct pending_call *call)
{
    __u32 build = call->cookie.size_rule - SIZE_JEMALLOC;
    __u64 page = jemalloc_page_of(build);

    if (build & JEMALLOC_HAS_OPTION && call->size > JEMALLOC_FIRST_LARGE_PAGES * page &&
        (__u8)user_word(call->variable))
        return size_round_up(call->size, page);
    /* Its valloc aligns to its own page. */
    return size_jemalloc(build, call->size,
                         call->cookie.flags & PROBE_PAGE_ALIGNED ? page : call->align);
}
#endif
