/* What an x86-64 instruction does to the flow and to the stack frame. */
#pragma once

#include "base/base.h"

enum step_flow {
    STEP_NEXT,
    STEP_PADDING,
    STEP_CALL, /* to `target`, or 0 if it is computed; likewise the next two */
    STEP_BRANCH,
    STEP_JUMP,
    STEP_RETURN,
    STEP_STOP,
    STEP_SIGRETURN, /* the start of the signal trampoline */
};

enum step_effect {
    EFFECT_NONE,
    EFFECT_GROW,       /* lowers sp by `amount`: a push, a pop or arithmetic */
    EFFECT_SET_BP,     /* bp = sp */
    EFFECT_SP_FROM_BP, /* sp = bp + `amount` */
    EFFECT_LEAVE,
    EFFECT_LOSE_SP,
    EFFECT_ZERO_BP,
};

/* The callee-saved registers that the unwinder follows. */
enum kept {
    KEPT_BP,
    KEPT_BX,
    KEPT_COUNT
};

struct step {
    uint64_t address;
    uint64_t target; /* with STEP_NEXT, an address that it takes */
    int32_t amount;
    uint8_t size;
    uint8_t flow;   /* enum step_flow */
    uint8_t effect; /* enum step_effect */
    uint8_t pushed; /* a bit for each enum kept, as the next two */
    uint8_t popped;
    uint8_t written;
};

struct steps {
    ARRAY(struct step) list;
};

/* Appends the instructions in `bytes`, up to the first that does not decode. */
void steps_decode(const uint8_t *bytes, size_t size, uint64_t address, struct steps *out);
