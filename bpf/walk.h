/* The unwinder, compiled for BPF and as host code. Its includer defines `walk_context` and:
 *
 *   bool walk_read(walk_context *, __u64 address, __u64 *word)
 *   enum walk_lookup walk_rule(walk_context *, __u64 address, const struct unwind_rule **)
 *   bool walk_real_return(walk_context *, __u64 slot, __u64 *address)
 *       replaces a return probe's trampoline by the address that it stands for
 */
#pragma once

#include "shared.h"

#include <stdbool.h>

enum walk_lookup {
    WALK_FOUND,
    WALK_NOT_CODE,
    WALK_NOT_LOADED,
};

#define WALK_INLINE static inline __attribute__((always_inline))

WALK_INLINE bool walk_read(walk_context *context, __u64 address, __u64 *word);
WALK_INLINE enum walk_lookup walk_rule(walk_context *context, __u64 address,
                                       const struct unwind_rule **rule);
WALK_INLINE bool walk_real_return(walk_context *context, __u64 slot, __u64 *address);

#define REGISTER_BIT(number) (1U << (number))
#define ALL_REGISTERS (REGISTER_BIT(DWARF_REGISTERS) - 1)
#define CALLER_REGISTERS (REGISTER_BIT(DWARF_SP) | REGISTER_BIT(DWARF_BP) | REGISTER_BIT(DWARF_BX))

/* Start-up code has no unwind data in some C libraries. It stands this near the first frame. */
#define START_UP_FRAME_BYTES 128

#define LARGEST_CHAINED_FRAME_BYTES 65536

/* Where a ucontext_t has its general registers, and their order there as DWARF numbers. */
#define UCONTEXT_REGISTERS 40
#define UCONTEXT_ORDER 0x72013645fedcba98ULL
#define UCONTEXT_IP (UCONTEXT_REGISTERS + 8 * DWARF_REGISTERS)

WALK_INLINE __u64 walk_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

WALK_INLINE bool hijacked_return_find(const struct stack_event *stack, __u64 slot, __u64 *address)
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

WALK_INLINE bool walk_end(struct walk *walk, enum stack_ending ending)
{
    walk->ending = ending;
    return false;
}

WALK_INLINE bool walk_register(const struct walk *walk, __u32 number, __u64 *value)
{
    number &= DWARF_REGISTERS - 1;
    *value = walk->registers[number];
    return walk->known & REGISTER_BIT(number);
}

/* The caller's value of a register that is not SAVED_SAME. */
WALK_INLINE bool walk_saved(walk_context *context, const struct walk *walk, __u32 how, __s64 offset,
                            __u64 cfa, __u64 *value)
{
    if (how == SAVED_IN_REGISTER)
        return walk_register(walk, (__u32)offset, value);
    if (how == SAVED_AT_BP && !walk_register(walk, DWARF_BP, &cfa))
        return false;
    return how != SAVED_LOST && walk_read(context, cfa + offset, value);
}

WALK_INLINE bool walk_by_rule(walk_context *context, struct walk *walk,
                              const struct unwind_rule *rule)
{
    __u64 cfa, ip = 0, bp = walk->registers[DWARF_BP], bx = walk->registers[DWARF_BX];
    __u32 known = walk->known & CALLER_REGISTERS;

    if (!walk_register(walk, rule->kind == RULE_PLT ? DWARF_SP : rule->cfa_register, &cfa))
        return walk_end(walk, STACK_UNSUPPORTED);
    cfa += (__s64)rule->cfa_offset;
    if (rule->kind == RULE_PLT && (__s64)(walk->ip & 15) >= rule->cfa_addend)
        cfa += 8;
    if (rule->kind == RULE_DEREF) {
        if (!walk_read(context, cfa, &cfa))
            return walk_end(walk, STACK_UNREADABLE);
        cfa += (__s64)rule->cfa_addend;
    }

    if (rule->return_saved == SAVED_SAME)
        return walk_end(walk, STACK_UNSUPPORTED);
    if (!walk_saved(context, walk, rule->return_saved, rule->return_offset, cfa, &ip))
        return walk_end(walk, STACK_UNREADABLE);
    if (rule->bp_saved != SAVED_SAME) {
        known |= REGISTER_BIT(DWARF_BP);
        if (!walk_saved(context, walk, rule->bp_saved, rule->bp_offset, cfa, &bp))
            known &= ~REGISTER_BIT(DWARF_BP);
    }
    if (rule->bx_saved != SAVED_SAME) {
        known |= REGISTER_BIT(DWARF_BX);
        if (!walk_saved(context, walk, rule->bx_saved, rule->bx_offset, cfa, &bx))
            known &= ~REGISTER_BIT(DWARF_BX);
    }

    walk->ip = ip;
    walk->registers[DWARF_SP] = cfa;
    walk->registers[DWARF_BP] = bp;
    walk->registers[DWARF_BX] = bx;
    walk->known = known;
    walk->interrupted = false;
    walk->by_frame_pointer = false;
    return true;
}

WALK_INLINE bool walk_through_signal(walk_context *context, struct walk *walk)
{
    __u64 ucontext = walk->registers[DWARF_SP];

    for (__u64 i = 0; i < DWARF_REGISTERS; i++) {
        __u64 *value = &walk->registers[UCONTEXT_ORDER >> (4 * i) & 15];

        if (!walk_read(context, ucontext + UCONTEXT_REGISTERS + 8 * i, value))
            return walk_end(walk, STACK_UNREADABLE);
    }
    if (!walk_read(context, ucontext + UCONTEXT_IP, &walk->ip))
        return walk_end(walk, STACK_UNREADABLE);
    walk->signal_sp = walk->registers[DWARF_SP];
    walk->known = ALL_REGISTERS;
    walk->interrupted = true;
    walk->by_frame_pointer = false;
    return true;
}

WALK_INLINE bool walk_by_frame_pointer(walk_context *context, struct walk *walk)
{
    __u64 bp, next;

    if (walk->stack_start - walk->registers[DWARF_SP] <= START_UP_FRAME_BYTES)
        return walk_end(walk, STACK_WHOLE);
    if (!walk_register(walk, DWARF_BP, &bp))
        return walk_end(walk, STACK_NO_RULE);
    /* A zero is the end of a chain only if there was a chain: otherwise it is just a register. */
    if (!bp)
        return walk_end(walk, walk->by_frame_pointer ? STACK_WHOLE : STACK_NO_RULE);
    if (!walk_read(context, bp, &next) || next == bp || !walk_read(context, bp + 8, &walk->ip) ||
        !walk->ip)
        return walk_end(walk, STACK_NO_RULE);

    /* Go calls C on a stack apart from the goroutine's, and the chain leads back to that one. */
    if (!walk->signal_sp && bp - walk->registers[DWARF_SP] > LARGEST_CHAINED_FRAME_BYTES)
        walk->signal_sp = bp;
    walk->registers[DWARF_SP] = bp + 16;
    walk->registers[DWARF_BP] = next;
    walk->known = REGISTER_BIT(DWARF_SP) | REGISTER_BIT(DWARF_BP);
    walk->interrupted = false;
    walk->by_frame_pointer = true;
    return true;
}

/* Adds one frame and moves to its caller. Returns false at the end, with `ending` set. A walk that
 * ends as WALK_UNFINISHED is otherwise unchanged and can go on once its rule is loaded. */
WALK_INLINE bool walk_step(walk_context *context, struct walk *walk)
{
    const struct unwind_rule *rule = 0;

    if (!walk->ip)
        return walk_end(walk, walk->interrupted ? STACK_BAD_FRAME : STACK_WHOLE);

    /* A call can be a function's last instruction, so a return address is looked up less one. */
    __u64 address = walk->ip - (walk->interrupted ? 0 : 1);
    enum walk_lookup found = walk_rule(context, address, &rule);
    if (found != WALK_FOUND || !rule) {
        if (walk_real_return(context, walk->registers[DWARF_SP] - 8, &walk->ip)) {
            walk->interrupted = false;
            return true;
        }
        if (found == WALK_NOT_LOADED)
            return walk_end(walk, WALK_UNFINISHED);
        return walk_end(walk, walk->by_frame_pointer ? STACK_NO_RULE : STACK_BAD_FRAME);
    }

    __u64 depth = walk->depth;
    if (depth >= MAX_FRAMES)
        return walk_end(walk, STACK_TOO_DEEP);
    address += rule->kind == RULE_BEFORE_ROOT;
    walk->frames[depth] = address;
    walk->depth = depth + 1;
    walk->hash = walk_mix(walk->hash, address);

    switch (rule->kind) {
    case RULE_OFFSET:
    case RULE_DEREF:
    case RULE_PLT:
        return walk_by_rule(context, walk, rule);
    case RULE_ROOT:
    case RULE_BEFORE_ROOT:
        return walk_end(walk, STACK_WHOLE);
    case RULE_SIGNAL:
        return walk_through_signal(context, walk);
    case RULE_NONE:
        return walk_by_frame_pointer(context, walk);
    default:
        return walk_end(walk, STACK_UNSUPPORTED);
    }
}

/* Enough steps for every frame, and for the trampolines between them. */
#define WALK_MAX_STEPS (MAX_FRAMES + 128)
