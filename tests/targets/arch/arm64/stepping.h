/* Only a debugger can have this CPU trap after an instruction. So each instruction runs from a
 * copy, which two breakpoints follow. The second is where a conditional branch goes when it is
 * taken. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>

#define STEP_BEGIN() __asm__ volatile("brk #0" : : : "memory")

#define STEP_BRK 0xd4200000U
#define STEP_NOP 0xd503201fU

static uint32_t *step_copy;
/* The addresses that the two breakpoints stand for. */
static uint64_t step_next, step_taken;

static inline uintptr_t step_arrive(mcontext_t *context)
{
    if (step_copy && context->pc == (uintptr_t)&step_copy[1])
        context->pc = step_next;
    else if (step_copy && context->pc == (uintptr_t)&step_copy[2])
        context->pc = step_taken;
    else
        context->pc += 4;
    return context->pc;
}

static inline int64_t step_field(uint32_t word, int lowest, int bits)
{
    return (int32_t)(word << (32 - lowest - bits)) >> (32 - bits);
}

/* Does the work of an instruction that depends on its own address. Returns what to run instead. */
static inline uint32_t step_relocate(mcontext_t *context, uint32_t word)
{
    uint64_t pc = context->pc;

    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        step_next = pc + 4 * step_field(word, 0, 26);
        if (word >> 31)
            context->regs[30] = pc + 4;
    } else if ((word & 0xff9ffc1f) == 0xd61f0000) { /* br, blr, ret */
        step_next = context->regs[word >> 5 & 31];
        if (word >> 21 & 1)
            context->regs[30] = pc + 4;
    } else if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        int64_t offset = 4 * step_field(word, 5, 19) + (word >> 29 & 3);

        context->regs[word & 31] = word >> 31 ? (pc & ~0xfffULL) + 4096 * offset : pc + offset;
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
        int bits = (word & 0x7e000000) == 0x36000000 ? 14 : 19; /* tbz, tbnz; b.cond, cbz, cbnz */

        step_taken = pc + 4 * step_field(word, 5, bits);
        return (word & ~(((1U << bits) - 1) << 5)) | 2 << 5;
    } else if ((word & 0xbf000000) == 0x18000000) { /* ldr of a literal */
        const void *literal = (const char *)pc + 4 * step_field(word, 5, 19);

        context->regs[word & 31] =
            word >> 30 ? *(const uint64_t *)literal : *(const uint32_t *)literal;
    } else {
        return word;
    }
    return STEP_NOP;
}

static inline void step_on(mcontext_t *context)
{
    if (!step_copy)
        step_copy = mmap(NULL, 3 * sizeof(*step_copy), PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (step_copy == MAP_FAILED)
        abort();
    step_next = context->pc + 4;
    step_copy[0] = step_relocate(context, *(const uint32_t *)context->pc);
    step_copy[1] = step_copy[2] = STEP_BRK;
    __builtin___clear_cache((char *)step_copy, (char *)&step_copy[3]);
    context->pc = (uintptr_t)step_copy;
}

static inline void step_off(mcontext_t *context)
{
    (void)context;
}
