#pragma once

#include <signal.h>

static void take_signal(walk_context *stack)
{
    struct {
        siginfo_t info;
        ucontext_t context;
    } frame = {0};
    uint64_t words[(sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.pstate)) / 8];

    stack->frames[stack->depth - 1] = stack->ip - 16;
    frame.context.uc_mcontext.pc = stack->ip - 16;
    frame.context.uc_mcontext.sp = stack->sp;
    frame.context.uc_mcontext.regs[DWARF_FP] = stack->bp;
    memcpy(words, &frame, sizeof(words));
    push_locals(stack);
    for (size_t i = COUNT_OF(words); i--;)
        push(stack, words[i]);
    stack->bp = random_next(&stack->seed);
    enter(stack, (struct unwind_row){.kind = ROW_SIGNAL});
}

enum shape {
    SAVES_LINK,
    CLOBBERS_FP,
    HAS_RECORD,
    IS_BASED_ON_RECORD,
    HAS_RECORD_WITHOUT_ROW,
    SIGNAL,
    SHAPES,
};

/* With every bit of a signature set, if this CPU has them. */
static uint64_t signed_address(uint64_t address)
{
    const uint64_t all = (1ULL << 55) - 1;

    return address | (all ^ RETURN_ADDRESS_BITS(all));
}

/* A record lies anywhere in its frame. One without a row gives its caller's stack pointer only if
 * it is at the top, or if the caller has a record too. */
static void call(walk_context *stack, enum shape shape)
{
    const struct unwind_row *caller = &stack->rows[stack->depth - 1];
    struct unwind_row row = {
        .kind = ROW_OFFSET, .cfa_register = DWARF_SP, .return_saved = SAVED_AT_CFA};
    uint64_t cfa = stack->sp;

    if (shape != HAS_RECORD_WITHOUT_ROW || caller->cfa_addend)
        push_locals(stack);
    push(stack, signed_address(stack->ip));
    row.return_offset = (int16_t)(stack->sp - cfa);
    if (shape != SAVES_LINK) {
        push(stack, stack->bp);
        stack->bp = shape == CLOBBERS_FP ? random_next(&stack->seed) : stack->sp;
        row.fp_saved = SAVED_AT_CFA;
        row.fp_offset = (int16_t)(stack->sp - cfa);
    }
    push_locals(stack);
    row.cfa_offset = (int32_t)(cfa - (shape == IS_BASED_ON_RECORD ? stack->bp : stack->sp));
    row.cfa_register = shape == IS_BASED_ON_RECORD ? DWARF_FP : DWARF_SP;
    row.kind = shape == HAS_RECORD_WITHOUT_ROW ? ROW_NONE : ROW_OFFSET;
    /* These kinds of row have no use for the field, so it says whether there is a record. */
    row.cfa_addend = shape >= HAS_RECORD;
    enter(stack, row);
}
