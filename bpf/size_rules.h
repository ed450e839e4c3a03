/* The usable size that each allocator gives a request. Compiled for BPF and for the host. */
#pragma once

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

#define GLIBC_OWN_MAPPING 2
#define GLIBC_CHUNK_HEADER 16

/* `header` is the word before the block. A chunk in the heap also uses the next one's first word.
 * Up to glibc 2.42, a chunk with a mapping of its own reaches to the mapping's end, and has no such
 * word. From 2.43, it stops a header short of the end and is like the others. Gives 0 for a header
 * that fits none of these. */
static inline __u64 size_glibc(__u64 header, __u64 address)
{
    __u64 size = header & ~7ULL;
    __u64 past_page = (address + size) % SIZE_PAGE;

    if (!size || size % GLIBC_CHUNK_HEADER)
        return 0;
    if (!(header & GLIBC_OWN_MAPPING) || !past_page)
        return size - 8;
    return past_page == GLIBC_CHUNK_HEADER ? size - GLIBC_CHUNK_HEADER : 0;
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

/* `most_small_align` is the largest alignment that a small class is used for. */
static inline __u64 size_jemalloc(__u64 size, __u64 align, __u64 quantum, __u64 most_small_align)
{
    if (!align || size >= JEMALLOC_FIRST_LARGE_CLASS)
        return size_jemalloc_class(size, quantum);
    if (align > most_small_align)
        return JEMALLOC_FIRST_LARGE_CLASS;
    return size_jemalloc_class(size_round_up(size ? size : 1, align), quantum);
}

/* tcmalloc's table begins with a byte for each range of sizes, which is its class.
 * src/allocator/builds.c checks this layout, and those of mimalloc, against the code. */
#define TCMALLOC_PAGE 8192
#define TCMALLOC_LARGEST_CLASS (256 << 10)
#define TCMALLOC_FINE_SIZES 1024 /* up to here a range is 8 bytes long, and then 128 */
#define TCMALLOC_COARSE_BIAS (127 + (120 << 7))
#define TCMALLOC_CLASS_SIZES 0xa7c  /* 32 bits for each class */
#define TCMALLOC_LEAST_PAGES 0x1080 /* of a span; from 2.11 */

static inline __u64 tcmalloc_index_of(__u64 size)
{
    return size <= TCMALLOC_FINE_SIZES ? (size + 7) >> 3 : (size + TCMALLOC_COARSE_BIAS) >> 7;
}

/* The size that is looked up. Alignments above a page are met in another way. */
static inline __u64 size_tcmalloc_aligned(__u64 size, __u64 align)
{
    if (!align)
        return size;
    return size_round_up(size ? size : 1, align > TCMALLOC_PAGE ? 1 : align);
}

/* Before 2.18, realloc keeps a block that stays half full, and grows one by at least a quarter. */
static inline int tcmalloc_realloc_keeps(__u64 size, __u64 old)
{
    return size <= old && size >= old / 2;
}

static inline __u64 size_tcmalloc_grown(__u64 size, __u64 old)
{
    return size > old && size < old + old / 4 ? old + old / 4 : size;
}

/* A page of mimalloc is a row of equal slots. An aligned block can start inside its slot. */
static inline __u64 size_left_in_slot(__u64 address, __u64 first_slot, __u64 slot_size)
{
    return slot_size && address >= first_slot ? slot_size - (address - first_slot) % slot_size : 0;
}

/* In mimalloc 2, a segment begins with a descriptor for each of its slices. A page is a run of
 * slices, and is described by its first. */
#define MIMALLOC_SEGMENT (32ULL << 20)
#define MIMALLOC_SLICE_SHIFT 16
#define MIMALLOC_SLICE (1ULL << MIMALLOC_SLICE_SHIFT)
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

/* `page` is the address of the descriptor. */
static inline __u64 size_mimalloc(__u64 address, __u64 page, __u64 slices, __u64 slot_size)
{
    __u64 segment = mimalloc_segment_of(address);
    __u64 start = segment + (page - segment - MIMALLOC_DESCRIPTORS) / MIMALLOC_DESCRIPTOR_SIZE *
                                MIMALLOC_SLICE;

    if (slot_size >= MIMALLOC_HUGE_BLOCK)
        slot_size = slices * MIMALLOC_SLICE;
    else if (slot_size <= MIMALLOC_SMALL_BLOCK)
        start += MIMALLOC_SMALL_PAGE_PADDING;
    return size_left_in_slot(address, start, slot_size);
}

/* mimalloc 3 has no segments. A map of two levels leads from a slice to its page's descriptor. */
#define MIMALLOC_3_MAP_SHIFT 29
#define MIMALLOC_3_SUBMAP_MASK 0x1fff
#define MIMALLOC_3_BLOCK_SIZE 0x28
#define MIMALLOC_3_FIRST_BLOCK 0x30

/* In 3.6, each aligned region begins with an entry for each of its slices. An entry's first word
 * points to the descriptor. */
#define MIMALLOC_3_6_REGION (256ULL << 20)
#define MIMALLOC_3_6_ENTRY_SIZE 128
#define MIMALLOC_3_6_BLOCK_SIZE 0x20

static inline __u64 mimalloc_3_6_slice_of(__u64 address)
{
    __u64 within = address % MIMALLOC_3_6_REGION;

    return address - within + within / MIMALLOC_SLICE * MIMALLOC_3_6_ENTRY_SIZE;
}
