/* What malloc_usable_size would say of the block that a call has just made. */
#pragma once

#include "bpf/allocator/glibc.h"
#include "bpf/allocator/jemalloc.h"
#include "bpf/allocator/mimalloc.h"
#include "bpf/allocator/tcmalloc.h"

__noinline __u64 usable_size(const struct pending_call *call, __u64 address)
{
    __u64 usable;

    if (!call)
        return 0;
    switch (call->cookie.size_rule) {
    case SIZE_GLIBC:
        usable = read_glibc_size(address);
        break;
    case SIZE_JEMALLOC ... LAST_SIZE_RULE:
        usable = read_jemalloc_size(call);
        break;
    case SIZE_TCMALLOC:
    case SIZE_TCMALLOC_2_11:
        check_tcmalloc_realloc(call);
        __attribute__((fallthrough));
    case SIZE_TCMALLOC_2_18:
        usable = read_tcmalloc_size(call);
        break;
    case SIZE_MIMALLOC:
        usable = read_mimalloc_size(address);
        break;
    case SIZE_MIMALLOC_3:
    case SIZE_MIMALLOC_3_4:
        usable = read_mimalloc_3_size(call, address);
        break;
    case SIZE_MIMALLOC_3_6:
        usable = read_mimalloc_3_6_size(address);
        break;
    default:
        return call->size;
    }
    if (usable && usable >= call->size)
        return usable;
    note_guessed_size();
    return call->size;
}
