/* What the instructions of HotSpot's code on arm64 say of its frames, for BPF and as host code. */
#pragma once

#include "bpf/unwind/hotspot_frames.h"

#define INSTRUCTION_BYTES 4

#define PUSH_RECORD 0xa9bf7bfdU  /* stp x29, x30, [sp, #-16]! */
#define POP_RECORD 0xa8c17bfdU   /* ldp x29, x30, [sp], #16 */
#define STORE_RECORD 0xa9007bfdU /* stp x29, x30, [sp, #N] */
#define LOAD_RECORD 0xa9407bfdU  /* ldp x29, x30, [sp, #N] */
#define PAIR_OFFSET 0x003f8000U
#define MOVE_SP_TO_FP 0x910003fdU
#define MOVE_FP_TO_SP 0x910003bfU
#define RETURN 0xd65f03c0U
#define LOAD_TRAMPOLINE_TARGET 0x58000048U /* ldr x8, .+8 */

/* How many instructions are read. A prologue, with the padding before it, is the longest. */
#define AHEAD_OF_INTERRUPT 16
#define AHEAD_OF_RETURN 4
#define MOST_AHEAD 32
#define MOST_BEHIND 32

/* 0, which is undefined, if it cannot be read. */
SHARED_INLINE __u32 instruction_at(walk_context *context, __u64 address)
{
    __u32 word = 0;

    return hotspot_read(context, address, &word, sizeof(word)) ? word : 0;
}

SHARED_INLINE __s64 signed_field(__u32 word, int lowest, int bits)
{
    return (__s64)((__u64)word << (64 - lowest - bits)) >> (64 - bits);
}

SHARED_INLINE bool is_b(__u32 word)
{
    return word >> 26 == 0x05;
}

SHARED_INLINE bool is_bl(__u32 word)
{
    return word >> 26 == 0x25;
}

SHARED_INLINE bool is_br(__u32 word)
{
    return (word & 0xfffffc1f) == 0xd61f0000;
}

SHARED_INLINE bool is_blr(__u32 word)
{
    return (word & 0xfffffc1f) == 0xd63f0000;
}

SHARED_INLINE bool ends_path(__u32 word)
{
    return !word || word == RETURN || is_b(word) || is_br(word);
}

/* Of a b or a bl. */
SHARED_INLINE __u64 branch_target(__u32 word, __u64 address)
{
    return address + INSTRUCTION_BYTES * signed_field(word, 0, 26);
}

/* The constant that an instruction adds to the stack pointer, or 0. */
HOTSPOT_FUNCTION __s64 hotspot_sp_change(__u32 word)
{
    bool is_vector = word >> 26 & 1;

    if ((word >> 5 & 31) != DWARF_SP)
        return 0;
    /* add and sub */
    if ((word & 0xbf80001f) == 0x9100001f) {
        __s64 bytes = (word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);

        return word >> 30 & 1 ? -bytes : bytes;
    }
    /* ldp and stp, and then ldr and str, that write their address back */
    if ((word & 0x3a800000) == 0x28800000)
        return signed_field(word, 15, 7) * (4 << (word >> (is_vector ? 30 : 31)));
    if ((word & 0x3b200400) == 0x38000400)
        return signed_field(word, 12, 9);
    /* ld1 and st1, whose opcode gives the number of registers */
    if ((word & 0xbfbf0000) == 0x0c9f0000)
        return (0x20013000400ULL >> 4 * (word >> 12 & 15) & 15) * (word >> 30 & 1 ? 16 : 8);
    return 0;
}

/* An add, a sub or an and whose result is the stack pointer. */
SHARED_INLINE bool computes_sp(__u32 word)
{
    return (word & 0xbf80001f) == 0x9100001f || (word & 0xbfe0001f) == 0x8b20001f ||
           (word & 0xff80001f) == 0x9200001f;
}

/* What `hotspot_look_ahead` finds, and what `sp_ahead` then is. */
enum frame_state {
    FRAME_IN_USE,       /* the stack pointer without what is about to be popped */
    FRAME_IN_REGISTERS, /* the caller's stack pointer; x29 and x30 are the caller's too */
    FRAME_ON_STACK,     /* the caller's stack pointer, below which is the frame record */
    FRAME_JUMPS_OUT,    /* the stack pointer with which the code leaves its blob */
};

SHARED_INLINE enum frame_state found_ahead(struct hotspot_walk *jvm, enum frame_state state,
                                           __u64 sp)
{
    jvm->sp_ahead = sp;
    return state;
}

/* Follows the code from where the walk stands, taking no conditional branch, until it saves or
 * restores the frame record. A call may not return, so what comes after one counts only if it finds
 * that record on the stack. Compiled code also spills x29 and x30, but not to the frame's end. */
HOTSPOT_FUNCTION int hotspot_look_ahead(walk_context *context)
{
    if (!context)
        return FRAME_IN_USE;

    struct hotspot_walk *jvm = hotspot_of(context);
    const struct walk *walk = walk_of(context);
    __u64 ip = walk->ip, sp = jvm->sp_ahead = walk->registers[DWARF_SP];
    bool has_called = !walk->interrupted;

    for (int i = 0; i < MOST_AHEAD; i++) {
        __u32 word = instruction_at(context, ip);
        __s64 record_end = 8 * signed_field(word, 15, 7) + FRAME_RECORD_BYTES;
        __u32 at_end = record_end == blob_frame_bytes(jvm) ? word & ~PAIR_OFFSET : 0;
        bool jumps_out =
            is_br(word) || (is_b(word) && !blob_has_code_at(jvm, branch_target(word, ip)));

        if (at_end == LOAD_RECORD)
            return found_ahead(jvm, FRAME_ON_STACK, sp + record_end);
        if (word == POP_RECORD || word == MOVE_SP_TO_FP)
            return found_ahead(jvm, FRAME_ON_STACK, sp + FRAME_RECORD_BYTES);
        if (word == MOVE_FP_TO_SP)
            return found_ahead(jvm, FRAME_ON_STACK, frame_pointer_of(walk) + FRAME_RECORD_BYTES);
        if (jumps_out || word == RETURN || word == PUSH_RECORD || at_end == STORE_RECORD)
            return has_called ? FRAME_IN_USE
                              : found_ahead(jvm, jumps_out ? FRAME_JUMPS_OUT : FRAME_IN_REGISTERS,
                                            sp + (at_end == STORE_RECORD ? record_end : 0));

        __s64 change = hotspot_sp_change(word);
        /* It never stops amid changes of the stack pointer, which may be an epilogue's. */
        if (!change && (!word || computes_sp(word) ||
                        i >= (walk->interrupted ? AHEAD_OF_INTERRUPT : AHEAD_OF_RETURN)))
            break;
        sp += change;
        if (sp > jvm->sp_ahead)
            jvm->sp_ahead = sp;
        has_called |= is_bl(word) || is_blr(word);
        ip = is_b(word) ? branch_target(word, ip) : ip + INSTRUCTION_BYTES;
    }
    return FRAME_IN_USE;
}

/* How far the straight code that starts at `from` has lowered the stack pointer by the time that it
 * reaches the walk. With a negative `step`, the same for the straight code that ends at `from`. */
HOTSPOT_FUNCTION __s64 hotspot_pushed_bytes(walk_context *context, __u64 from, __s64 step)
{
    __s64 pushed = 0;

    for (int i = 0; context && i < MOST_BEHIND && from != walk_of(context)->ip; i++, from += step) {
        __u32 word = instruction_at(context, from);

        if (ends_path(word) || word == POP_RECORD)
            break;
        pushed -= hotspot_sp_change(word);
    }
    return pushed;
}

/* The address that the instructions before a blr put into its register: by adrp and add, or by a
 * movz and up to two movk. Otherwise 0. */
SHARED_INLINE __u64 computed_target(walk_context *context, __u64 call, __u32 number)
{
    __u64 target = 0;

    for (int i = 0; i < 3; i++) {
        __u32 word = instruction_at(context, call -= INSTRUCTION_BYTES);

        if ((word & 31) != number)
            break;
        if ((word & 0x9f000000) == 0x90000000)
            return target +
                   (((call >> 12) + 4 * signed_field(word, 5, 19) + (word >> 29 & 3)) << 12);
        if ((word & 0xffc00000) == 0x91000000) {
            target += word >> 10 & 0xfff;
            continue;
        }
        if ((word & 0xdf800000) != 0xd2800000)
            break;
        target += (__u64)(word >> 5 & 0xffff) << 16 * (word >> 21 & 3);
        if (!(word >> 29 & 1))
            return target;
    }
    return 0;
}

/* Where the call before a return address enters the blob, or 0 if it does not. */
HOTSPOT_FUNCTION __u64 hotspot_entry_before(walk_context *context, __u64 address)
{
    if (!context || !hotspot_has_code_at(&hotspot_of(context)->layout, address))
        return 0;

    __u64 call = address - INSTRUCTION_BYTES, target = 0;
    __u32 word = instruction_at(context, call);
    if (is_blr(word)) {
        target = computed_target(context, call, word >> 5 & 31);
    } else if (is_bl(word)) {
        target = branch_target(word, call);
        if (instruction_at(context, target) == LOAD_TRAMPOLINE_TARGET)
            target = hotspot_word(context, target + 2ULL * INSTRUCTION_BYTES);
    }
    return blob_has_code_at(hotspot_of(context), target) ? target : 0;
}
