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

#define TCMALLOC_PAGE 8192ULL

/* Eight classes to each doubling, less those that fit no more blocks in a span than the next. */
static inline __u64 size_tcmalloc_class(__u64 size)
{
    if (size <= 8)
        return 8;
    if (size > 4 * TCMALLOC_PAGE)
        return size_round_up(size, TCMALLOC_PAGE);

    __u64 doubling = size_floor_power(size - 1);
    __u64 step = doubling > 128 ? doubling / 8 : 16;
    __u64 rounded = size_round_up(size, step);
    __u64 eighths = rounded / step - 8;
    if (doubling < 512)
        return rounded;
    if (doubling < 2048)
        return eighths == 5 || eighths == 7 ? rounded + step : rounded;
    if (eighths > 5)
        return 2 * doubling;
    if ((eighths == 3 && doubling >= 4096) || (eighths == 1 && doubling == 16384))
        return rounded + step;
    return rounded;
}

static inline __u64 size_tcmalloc(__u64 size, __u64 align)
{
    size = size ? size : 1;
    if (align > TCMALLOC_PAGE)
        return size_round_up(size, TCMALLOC_PAGE);
    return size_tcmalloc_class(align ? size_round_up(size, align) : size);
}

/* realloc keeps a block that stays half full, and grows one by at least a quarter. */
static inline __u64 size_tcmalloc_resized(__u64 size, __u64 old)
{
    if (size <= old && size >= old / 2)
        return old;
    return size_tcmalloc_class(size > old && size < old + old / 4 ? old + old / 4 : size);
}

/* A mimalloc segment begins with a descriptor for each of its slices. A page is a run of slices,
 * and is described by its first. src/probe/builds.c checks this layout against the code. */
#define MIMALLOC_SEGMENT (32ULL << 20)
#define MIMALLOC_SLICE (64ULL << 10)
#define MIMALLOC_DESCRIPTORS 0x108
#define MIMALLOC_DESCRIPTOR_SIZE 80
/* The 32-bit fields of a descriptor. */
#define MIMALLOC_PAGE_SLICES 0
#define MIMALLOC_SLICE_BACK 4 /* bytes back to the page's descriptor */
#define MIMALLOC_PAGE_BLOCK_SIZE 0x1c

#define MIMALLOC_HUGE_BLOCK (1ULL << 31) /* in place of a size: the block fills its page */
#define MIMALLOC_SMALL_BLOCK 1024
#define MIMALLOC_SMALL_PAGE_PADDING 384

static inline __u64 mimalloc_segment_of(__u64 address)
{
    return (address - 1) & ~(MIMALLOC_SEGMENT - 1);
}

static inline __u64 mimalloc_slice_of(__u64 address)
{
    __u64 segment = mimalloc_segment_of(address);

    return segment + MIMALLOC_DESCRIPTORS +
           (address - segment) / MIMALLOC_SLICE * MIMALLOC_DESCRIPTOR_SIZE;
}

/* `page` is the address of the descriptor. An aligned block can start inside its slot. */
static inline __u64 size_mimalloc(__u64 address, __u64 page, __u64 slices, __u64 slot_size)
{
    __u64 segment = mimalloc_segment_of(address);
    __u64 start = segment + (page - segment - MIMALLOC_DESCRIPTORS) / MIMALLOC_DESCRIPTOR_SIZE *
                                MIMALLOC_SLICE;

    if (slot_size >= MIMALLOC_HUGE_BLOCK)
        slot_size = slices * MIMALLOC_SLICE;
    else if (slot_size <= MIMALLOC_SMALL_BLOCK)
        start += MIMALLOC_SMALL_PAGE_PADDING;
    return slot_size ? slot_size - (address - start) % slot_size : 0;
}

#endif
