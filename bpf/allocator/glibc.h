/* glibc's usable size, from the chunk's header. User space reads headers too. */
#pragma once

#include "shared.h"

#define GLIBC_OWN_MAPPING 2
#define GLIBC_CHUNK_HEADER 16

/* `header` is the word before the block. A chunk in the heap also uses the next one's first word.
 * Up to glibc 2.42, a chunk with a mapping of its own reaches to the mapping's end, and has no such
 * word. From 2.43, it stops a header short of the end and is like the others. Gives 0 for a header
 * that fits none of these. */
static inline __u64 size_glibc(__u64 header, __u64 address)
{
    __u64 size = header & ~7ULL;
    __u64 past_page = (address + size) % MIN_PAGE_SIZE;

    if (!size || size % GLIBC_CHUNK_HEADER)
        return 0;
    if (!(header & GLIBC_OWN_MAPPING) || !past_page)
        return size - 8;
    return past_page == GLIBC_CHUNK_HEADER ? size - GLIBC_CHUNK_HEADER : 0;
}

#ifdef __bpf__
#include "bpf/allocator/size_reader.h"

static __always_inline __u64 read_glibc_size(__u64 address)
{
    return size_glibc(user_word(address - 8), address);
}
#endif
