/* Reads a struct call_end at a hit. Compiled for BPF and as host code. */
#pragma once

#include "shared.h"

#define END_INLINE static inline __attribute__((always_inline))

/* The enum end_kind of the way that the probed instruction will go. The conditions come in pairs,
 * of which the odd one is the opposite of the even one. */
END_INLINE __u32 call_end_kind(struct call_end end, __u64 flags)
{
    __u64 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    __u64 overflow = flags >> 11 & 1, less = sign ^ overflow;
    __u64 pairs = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                  parity << 5 | less << 6 | (less | zero) << 7;

    return (pairs >> (end.condition >> 1 & 7) ^ end.condition) & 1 ? end.if_true : end.if_false;
}

END_INLINE __u64 call_end_result(const struct walk *walk, struct call_end end, __u32 kind)
{
    __u64 value = walk->registers[end.result];

    return kind == END_ZERO ? 0 : value;
}

_Static_assert(REGISTER_FP == REGISTER_SP - 1, "call_end_sp picks between them by a subtraction");

/* The stack pointer that the call had at its entry. */
END_INLINE __u64 call_end_sp(const struct walk *walk, struct call_end end)
{
    return walk->registers[REGISTER_SP - end.from_fp] + 8ULL * end.frame_words;
}
