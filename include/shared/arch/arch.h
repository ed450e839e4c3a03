/* What BPF and user space both know of the CPU that the Makefile's ARCH names. */
#pragma once

#include <linux/types.h>

/* For code that is compiled both for BPF and for the host. */
#define SHARED_INLINE static inline __attribute__((always_inline))

#ifdef __TARGET_ARCH_x86
#include "x86_64/abi.h"
#elif defined(__TARGET_ARCH_arm64)
#include "arm64/abi.h"
#else
#error "memtrace has no port to this CPU"
#endif

/* Of a transparent huge page: the memory that one page of page table entries maps. */
#define HUGE_PAGE_SIZE_FOR(page_size) ((__u64)(page_size) / 8 * (page_size))
