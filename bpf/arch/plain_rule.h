/* The row of a plain frame, in 16 bits. Such a frame ends a little above the stack pointer or the
 * frame pointer, and has its return address and the registers that a walk follows within
 * PLAIN_SAVED_WORDS. Compiled for BPF and as host code. Arithmetic spares the verifier branches. */
#pragma once

#include "shared.h"

/* 0 if the frame is not plain. */
SHARED_INLINE __u64 plain_rule_of(const struct unwind_row *row);
SHARED_INLINE __u64 plain_rule_cfa(__u64 rule, const struct walk *walk);
/* The address after those words, which is the CFA with PLAIN_SAVES_AT_TOP. */
SHARED_INLINE __u64 plain_rule_saves_end(__u64 rule, __u64 cfa);
/* Gives the walk the caller's registers, and returns the return address. */
SHARED_INLINE __u64 plain_rule_apply(__u64 rule, struct walk *walk, __u64 cfa, const __u64 *saved);

#ifdef __TARGET_ARCH_x86
#include "bpf/arch/x86_64/plain_rule.h"
#else
#include "bpf/arch/arm64/plain_rule.h"
#endif
