/* What BPF and user space both know of the CPU that the Makefile's ARCH names. */
#pragma once

#ifdef __TARGET_ARCH_x86
#include "x86_64/abi.h"
#else
#error "memtrace has no port to this CPU"
#endif
