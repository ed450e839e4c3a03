/* x86-64 only lets a load overtake a store, so it is enough to restrain the compiler. */
#pragma once

#include "bpf/helpers.h"

#define STORE_RELEASE(variable, value)         \
    ({                                         \
        __typeof__(variable) stored = (value); \
        barrier();                             \
        WRITE_ONCE(variable, stored);          \
    })

static __always_inline void load_barrier(__u64 *word UNUSED)
{
    barrier();
}
