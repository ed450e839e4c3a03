/* mimalloc's usable size, from the descriptor of the block's page. src/allocator/mimalloc checks
 * these layouts against the code. */
#pragma once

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

#ifdef __bpf__
#include "bpf/allocator/size_reader.h"

/* A page of mimalloc is a row of equal slots. An aligned block can start inside its slot. */
static inline __u64 size_left_in_slot(__u64 address, __u64 first_slot, __u64 slot_size)
{
    return slot_size && address >= first_slot ? slot_size - (address - first_slot) % slot_size : 0;
}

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

static __always_inline __u64 read_mimalloc_size(__u64 address)
{
    __u64 slice = mimalloc_slice_of(address);
    __u64 page = slice - (__u32)user_word(slice + MIMALLOC_SLICE_BACK);

    return size_mimalloc(address, page, (__u32)user_word(page + MIMALLOC_PAGE_SLICES),
                         (__u32)user_word(page + MIMALLOC_PAGE_BLOCK_SIZE));
}

static __always_inline __u64 read_mimalloc_3_size(const struct pending_call *call, __u64 address)
{
    __u64 submap = user_word(user_word(call->variable) + 8 * (address >> MIMALLOC_3_MAP_SHIFT));
    __u64 page = user_word(submap + 8 * (address >> MIMALLOC_SLICE_SHIFT & MIMALLOC_3_SUBMAP_MASK));
    __u64 first = user_word(page + MIMALLOC_3_FIRST_BLOCK);

    if (call->cookie.size_rule == SIZE_MIMALLOC_3_4)
        first = page + 8 * (__u64)(__u32)first;
    return size_left_in_slot(address, first, user_word(page + MIMALLOC_3_BLOCK_SIZE));
}

static inline __u64 mimalloc_3_6_slice_of(__u64 address)
{
    __u64 within = address % MIMALLOC_3_6_REGION;

    return address - within + within / MIMALLOC_SLICE * MIMALLOC_3_6_ENTRY_SIZE;
}

static __always_inline __u64 read_mimalloc_3_6_size(__u64 address)
{
    __u64 page = user_word(mimalloc_3_6_slice_of(address));

    return size_left_in_slot(address, page + user_word(page + MIMALLOC_3_FIRST_BLOCK),
                             user_word(page + MIMALLOC_3_6_BLOCK_SIZE));
}
#endif
