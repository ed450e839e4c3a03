/* How HotSpot's frames are left on the CPU that the Makefile's ARCH names. Each `hotspot_leave_`
 * function moves the walk to the caller, or returns false. hotspot_walk.h has their order. */
#pragma once

#ifdef __TARGET_ARCH_x86
#include "bpf/arch/x86_64/hotspot_frames.h"
#elif defined(__TARGET_ARCH_arm64)
#include "bpf/arch/arm64/hotspot_frames.h"
#endif
