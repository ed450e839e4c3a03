/* How glibc's malloc lays out a chunk on a 64-bit machine. */
#pragma once

#include "bpf/allocator/glibc.h"

#include <stdbool.h>
#include <stdint.h>

/* The flags in a chunk's header, beside GLIBC_OWN_MAPPING. */
#define PREVIOUS_IN_USE 1
#define NOT_MAIN_ARENA 4

#define CHUNK_ALIGNMENT 16
#define MIN_CHUNK 32
#define MAX_ADDRESS (1ULL << 56)
/* The chunk that holds a thread's cache is in this range in every version. */
#define MIN_CACHE_CHUNK 0x250
#define MAX_CACHE_CHUNK 0x310

/* A block begins at `link`. It ends with the `previous_size` of the next chunk. */
struct chunk {
    uint64_t previous_size; /* only if that chunk is free */
    uint64_t header;
    uint64_t link; /* in a fast bin or a thread's cache */
    uint64_t key;  /* in a thread's cache */
};

static inline uint64_t chunk_size(uint64_t header)
{
    return header & ~7ULL;
}

/* Whether it could be that of a chunk or a block, or is null. */
static inline bool is_aligned_address(uint64_t word)
{
    return !(word & ~(MAX_ADDRESS - CHUNK_ALIGNMENT));
}

/* From glibc 2.32 on, a link is mixed with the number of its own page. This also undoes that. */
static inline uint64_t link_protect(uint64_t block, uint64_t link)
{
    return link ^ block >> 12;
}

/* Where the first word of a chunk's block leads, if it is a link. */
static inline uint64_t link_target(uint64_t chunk, uint64_t link, bool is_plain)
{
    return is_plain ? link : link_protect(chunk + GLIBC_CHUNK_HEADER, link);
}
