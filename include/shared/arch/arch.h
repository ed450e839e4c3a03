/* What BPF and user space both know of the CPU that the Makefile's ARCH names. */
#pragma once

#include <linux/types.h>

/* For code that is compiled both for BPF and for the host. */
#define SHARED_INLINE static inline __attribute__((always_inline))

#ifdef __TARGET_ARCH_x86
#include "x86_64/abi.h"
#else
#error "memtrace has no port to this CPU"
#endif
