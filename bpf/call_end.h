/* Reads a struct call_end at a hit. Compiled for BPF and as host code. */
#pragma once

#include "shared.h"

/* The enum end_kind of the way that the probed instruction will go. */
SHARED_INLINE __u32 call_end_kind(struct call_end end, __u64 flags)
{
    return branch_is_taken(end.condition, flags) ? end.if_true : end.if_false;
}

SHARED_INLINE __u64 call_end_result(const struct walk *walk, struct call_end end, __u32 kind)
{
    __u64 value = walk->registers[end.result];

    return kind == END_ZERO ? 0 : value;
}

/* The stack pointer that the call had at its entry. Arithmetic spares the verifier a branch. */
SHARED_INLINE __u64 call_end_sp(const struct walk *walk, struct call_end end)
{
    return walk->registers[REGISTER_SP - (REGISTER_SP - REGISTER_FP) * end.from_fp] +
           8ULL * end.frame_words;
}
