/* The trap flag does it all. */
#pragma once

#define TRAP_FLAG 0x100
#define STEP_BEGIN() __asm__ volatile("int3" : : : "memory")

static inline uintptr_t step_arrive(mcontext_t *context)
{
    return (uintptr_t)context->gregs[REG_RIP];
}

static inline void step_on(mcontext_t *context)
{
    context->gregs[REG_EFL] |= TRAP_FLAG;
}

static inline void step_off(mcontext_t *context)
{
    context->gregs[REG_EFL] &= ~TRAP_FLAG;
}
