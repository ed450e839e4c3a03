#pragma once

static void take_signal(walk_context *stack)
{
    ucontext_t context = {0};
    uint64_t words[offsetof(ucontext_t, uc_sigmask) / 8];

    stack->frames[stack->depth - 1] = stack->ip - 16;
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)(stack->ip - 16);
    context.uc_mcontext.gregs[REG_RSP] = (greg_t)stack->sp;
    context.uc_mcontext.gregs[REG_RBP] = (greg_t)stack->bp;
    memcpy(words, &context, sizeof(words));
    push_locals(stack);
    for (size_t i = COUNT_OF(words); i--;)
        push(stack, words[i]);
    stack->bp = random_next(&stack->seed);
    enter(stack, (struct unwind_row){.kind = ROW_SIGNAL});
}

enum shape {
    PLAIN,
    CLOBBERS_BP,
    KEEPS_BP,
    KEEPS_BP_WITHOUT_ROW,
    REALIGNS,
    SIGNAL,
    SHAPES,
};

static void call(walk_context *stack, enum shape shape)
{
    struct unwind_row row = {.kind = ROW_OFFSET,
                             .cfa_register = DWARF_SP,
                             .return_saved = SAVED_AT_CFA,
                             .return_offset = -8};
    uint64_t cfa = stack->sp;

    push(stack, stack->ip);
    if (shape == REALIGNS)
        push_locals(stack);
    if (shape != PLAIN) {
        push(stack, stack->bp);
        stack->bp = shape == CLOBBERS_BP ? random_next(&stack->seed) : stack->sp;
        row.fp_saved = shape == REALIGNS ? SAVED_AT_FP : SAVED_AT_CFA;
        row.fp_offset = shape == REALIGNS ? 0 : -16;
    }
    if (shape == REALIGNS)
        push(stack, cfa);
    push_locals(stack);
    row.cfa_offset = (int32_t)(cfa - stack->sp);
    if (shape >= KEEPS_BP) {
        row.kind = shape == REALIGNS ? ROW_DEREF : shape == KEEPS_BP ? ROW_OFFSET : ROW_NONE;
        row.cfa_register = DWARF_BP;
        row.cfa_offset = shape == REALIGNS ? -8 : 16;
    }
    enter(stack, row);
}
