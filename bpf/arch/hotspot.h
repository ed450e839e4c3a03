/* How HotSpot's frames are left on the CPU that the Makefile's ARCH names. Each `hotspot_leave_`
 * function moves the walk to the caller, or returns false. hotspot_walk.h has their order. */
#pragma once

#include "bpf/unwind/hotspot_code.h"

/* The includer also defines these. The second gives 0 for what cannot be read. */
SHARED_INLINE struct walk *walk_of(walk_context *context);
HOTSPOT_FUNCTION __u64 hotspot_stack_word(walk_context *context, __u64 address);

#ifdef __TARGET_ARCH_x86
#include "bpf/arch/x86_64/hotspot_frames.h"
#endif
