/* What malloc_usable_size would say of the block that a call has just made. */
#ifndef MEMTRACE_USABLE_SIZE_H
#define MEMTRACE_USABLE_SIZE_H

#include "size_rules.h"
#include "thread.h"

static __always_inline __u64 read_mimalloc_size(__u64 address)
{
    __u64 slice = mimalloc_slice_of(address);
    __u64 page = slice - (__u32)user_word(slice + MIMALLOC_SLICE_BACK);

    return size_mimalloc(address, page, (__u32)user_word(page + MIMALLOC_PAGE_SLICES),
                         (__u32)user_word(page + MIMALLOC_PAGE_BLOCK_SIZE));
}

__noinline __u64 usable_size(const struct call *call, __u64 address)
{
    __u64 usable = 0;

    if (!call)
        return 0;
    switch (call->cookie.size_rule) {
    case SIZE_GLIBC:
        usable = user_word(address - 8);
        usable = usable ? size_glibc(usable) : 0;
        break;
    case SIZE_JEMALLOC:
    case SIZE_JEMALLOC_8:
        usable = size_jemalloc(call->size, call->align,
                               call->cookie.size_rule == SIZE_JEMALLOC ? 16 : 8);
        break;
    case SIZE_TCMALLOC:
        usable = call->holds_old ? size_tcmalloc_resized(call->size, call->old.actual)
                                 : size_tcmalloc(call->size, call->align);
        break;
    case SIZE_MIMALLOC:
        usable = read_mimalloc_size(address);
        break;
    default:
        break;
    }
    return usable > call->size ? usable : call->size;
}

#endif
