/* Orders a program's accesses as other CPUs see them. BPF has no instruction for that alone.
 *
 * `STORE_RELEASE(variable, value)` stores after all earlier loads and stores.
 * `load_barrier(word)` keeps earlier loads before all later loads and stores. It may overwrite
 * `*word`, which no other CPU should be using.
 *
 * An exchange orders everything around it, as does a compare-and-swap that succeeds, or an addition
 * whose result is used. An addition whose result is unused orders nothing. */
#pragma once

#include "bpf/helpers.h"

#ifdef __TARGET_ARCH_x86
#include "bpf/arch/x86_64/ordering.h"
#else
#include "bpf/arch/arm64/ordering.h"
#endif

#define LOAD_ACQUIRE(variable, word)                       \
    ({                                                     \
        __typeof__(variable) loaded = READ_ONCE(variable); \
        load_barrier(word);                                \
        loaded;                                            \
    })
