/* The unwinder, compiled for BPF and as host code. */
#pragma once

#include "bpf/unwind/mix.h"

enum walk_lookup {
    WALK_FOUND,
    WALK_NOT_CODE,
    WALK_NOT_LOADED,
};

/* The includer defines `walk_context` and these three functions. */
SHARED_INLINE bool walk_read(walk_context *context, __u64 address, __u64 *word);
SHARED_INLINE enum walk_lookup walk_row(walk_context *context, __u64 address,
                                        const struct unwind_row **row);
/* Replaces a return probe's trampoline by the address that it stands for. */
SHARED_INLINE bool walk_real_return(walk_context *context, __u64 slot, __u64 *address);

/* Start-up code has no unwind data in some C libraries. It stands this near the first frame. */
#define START_UP_FRAME_BYTES 128

#define LARGEST_CHAINED_FRAME_BYTES 65536

SHARED_INLINE bool hijacked_return_find(const struct stack_event *stack, __u64 slot, __u64 *address)
{
    if (*address != stack->trampoline)
        return false;
    for (int i = 0; i < MAX_HIJACKED; i++) {
        if (stack->hijacked[i].slot == slot) {
            *address = stack->hijacked[i].address;
            return true;
        }
    }
    return false;
}

SHARED_INLINE bool walk_end(struct walk *walk, enum stack_ending ending)
{
    walk->ending = ending;
    return false;
}

SHARED_INLINE bool walk_register(const struct walk *walk, __u32 number, __u64 *value)
{
    number &= DWARF_REGISTERS - 1;
    *value = walk->registers[number];
    return walk->known & REGISTER_BIT(number);
}

/* Where a register is saved, from the CFA, unless that depends on the other registers. */
SHARED_INLINE __s64 saved_offset(const struct unwind_row *row, __u32 how, __s64 offset)
{
    return !FRAME_RECORD_IS_AT_TOP && how == SAVED_AT_BASE ? offset - row->cfa_offset : offset;
}

/* The caller's value of a register that is not SAVED_SAME. */
SHARED_INLINE bool walk_saved(walk_context *context, const struct walk *walk, __u32 how,
                              __s64 offset, __u64 cfa, __u64 *value)
{
    if (how == SAVED_IN_REGISTER)
        return walk_register(walk, (__u32)offset, value);
    if (how == SAVED_AT_FP && !walk_register(walk, REGISTER_FP, &cfa))
        return false;
    return how != SAVED_LOST && walk_read(context, cfa + offset, value);
}

/* A step by the frame pointer gives only the least that the stack pointer can be. But a function
 * that has a frame record most likely points at it too, and its row says where in the frame it is.
 */
SHARED_INLINE __u64 cfa_by_frame_record(const struct walk *walk, const struct unwind_row *row,
                                        __u64 least)
{
    __u64 cfa = walk->registers[REGISTER_FP] - saved_offset(row, row->fp_saved, row->fp_offset);
    bool has_record = row->kind == ROW_OFFSET && row->fp_saved == row->return_saved &&
                      (row->fp_saved == SAVED_AT_CFA || row->fp_saved == SAVED_AT_BASE) &&
                      row->return_offset == row->fp_offset + FRAME_RECORD_RETURN;

    return has_record && cfa - least <= LARGEST_CHAINED_FRAME_BYTES ? cfa : least;
}

SHARED_INLINE bool walk_by_row(walk_context *context, struct walk *walk,
                               const struct unwind_row *row)
{
    __u64 cfa, ip = 0, fp = walk->registers[REGISTER_FP], extra = walk->registers[REGISTER_EXTRA];
    __u32 known = walk->known & CALLER_REGISTERS;

    if (!walk_register(walk, row->kind == ROW_PLT ? REGISTER_SP : row->cfa_register, &cfa))
        return walk_end(walk, STACK_UNSUPPORTED);
    cfa += (__s64)row->cfa_offset;
    if (!FRAME_RECORD_IS_AT_TOP && walk->by_frame_pointer)
        cfa = cfa_by_frame_record(walk, row, cfa);
    if (row->kind == ROW_PLT && plt_has_pushed(walk->ip, row->cfa_addend))
        cfa += 8;
    if (row->kind == ROW_DEREF) {
        if (!walk_read(context, cfa, &cfa))
            return walk_end(walk, STACK_UNREADABLE);
        cfa += (__s64)row->cfa_addend;
    }

    if (row->return_saved == SAVED_SAME)
        return walk_end(walk, STACK_UNSUPPORTED);
    if (!walk_saved(context, walk, row->return_saved,
                    saved_offset(row, row->return_saved, row->return_offset), cfa, &ip))
        return walk_end(walk, STACK_UNREADABLE);
    if (row->fp_saved != SAVED_SAME) {
        known |= REGISTER_BIT(REGISTER_FP);
        if (!walk_saved(context, walk, row->fp_saved,
                        saved_offset(row, row->fp_saved, row->fp_offset), cfa, &fp))
            known &= ~REGISTER_BIT(REGISTER_FP);
    }
    if (HAS_EXTRA_REGISTER && row->extra_saved != SAVED_SAME) {
        known |= REGISTER_BIT(REGISTER_EXTRA);
        if (!walk_saved(context, walk, row->extra_saved, row->extra_offset, cfa, &extra))
            known &= ~REGISTER_BIT(REGISTER_EXTRA);
    }

    walk->ip = RETURN_ADDRESS_BITS(ip);
    walk->registers[REGISTER_SP] = cfa;
    walk->registers[REGISTER_EXTRA] = extra;
    walk->registers[REGISTER_FP] = fp;
    walk->known = known;
    walk->interrupted = false;
    walk->by_frame_pointer = false;
    return true;
}

SHARED_INLINE bool walk_through_signal(walk_context *context, struct walk *walk)
{
    __u64 frame = walk->registers[REGISTER_SP];

    for (__u64 i = 0; i < DWARF_REGISTERS; i++) {
        __u64 *value = &walk->registers[signal_frame_register(i)];

        if (!walk_read(context, frame + SIGNAL_FRAME_REGISTERS + 8 * i, value))
            return walk_end(walk, STACK_UNREADABLE);
    }
    if (!walk_read(context, frame + SIGNAL_FRAME_IP, &walk->ip))
        return walk_end(walk, STACK_UNREADABLE);
    walk->signal_sp = walk->registers[REGISTER_SP];
    walk->known = ALL_REGISTERS;
    walk->interrupted = true;
    walk->by_frame_pointer = false;
    return true;
}

SHARED_INLINE bool walk_by_frame_pointer(walk_context *context, struct walk *walk)
{
    __u64 fp, next;

    if (walk->stack_start - walk->registers[REGISTER_SP] <= START_UP_FRAME_BYTES)
        return walk_end(walk, STACK_WHOLE);
    if (!walk_register(walk, REGISTER_FP, &fp))
        return walk_end(walk, STACK_NO_UNWIND_DATA);
    /* A zero is the end of a chain only if there was a chain: otherwise it is just a register. */
    if (!fp)
        return walk_end(walk, walk->by_frame_pointer ? STACK_WHOLE : STACK_NO_UNWIND_DATA);
    if (!walk_read(context, fp, &next) || next == fp ||
        !walk_read(context, fp + FRAME_RECORD_RETURN, &walk->ip) || !walk->ip)
        return walk_end(walk, STACK_NO_UNWIND_DATA);

    /* Go calls C on a stack apart from the goroutine's, and the chain leads back to that one. */
    if (!walk->signal_sp && fp - walk->registers[REGISTER_SP] > LARGEST_CHAINED_FRAME_BYTES)
        walk->signal_sp = fp;
    walk->ip = RETURN_ADDRESS_BITS(walk->ip);
    walk->registers[REGISTER_SP] = fp + FRAME_RECORD_BYTES;
    walk->registers[REGISTER_FP] = next;
    walk->known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP);
    walk->interrupted = false;
    walk->by_frame_pointer = true;
    return true;
}

/* Adds one frame and moves to its caller. Returns false at the end, with `ending` set. A walk that
 * ends as WALK_UNFINISHED is otherwise unchanged and can go on once its row is loaded. */
SHARED_INLINE bool walk_step(walk_context *context, struct walk *walk)
{
    const struct unwind_row *row = 0;

    if (!walk->ip)
        return walk_end(walk, walk->interrupted ? STACK_BAD_FRAME : STACK_WHOLE);

    /* A call can be a function's last instruction, so a return address is looked up less one. */
    __u64 address = walk->ip - (walk->interrupted ? 0 : 1);
    enum walk_lookup found = walk_row(context, address, &row);
    if (found != WALK_FOUND || !row) {
        if (walk_real_return(context, walk->registers[REGISTER_SP] - CALL_PUSH_BYTES, &walk->ip)) {
            walk->interrupted = false;
            return true;
        }
        if (found == WALK_NOT_LOADED)
            return walk_end(walk, WALK_UNFINISHED);
        return walk_end(walk, walk->by_frame_pointer ? STACK_NO_UNWIND_DATA : STACK_BAD_FRAME);
    }

    __u64 depth = walk->depth;
    if (depth >= MAX_FRAMES)
        return walk_end(walk, STACK_TOO_DEEP);
    address += row->kind == ROW_BEFORE_ROOT;
    walk->frames[depth] = address;
    walk->depth = depth + 1;
    walk->hash = walk_mix(walk->hash, address);

    switch (row->kind) {
    case ROW_OFFSET:
    case ROW_DEREF:
    case ROW_PLT:
        return walk_by_row(context, walk, row);
    case ROW_ROOT:
    case ROW_BEFORE_ROOT:
        return walk_end(walk, STACK_WHOLE);
    case ROW_SIGNAL:
        return walk_through_signal(context, walk);
    case ROW_NONE:
        return walk_by_frame_pointer(context, walk);
    default:
        return walk_end(walk, STACK_UNSUPPORTED);
    }
}

/* Enough steps for every frame, and for the trampolines between them. */
#define WALK_MAX_STEPS (MAX_FRAMES + 128)
