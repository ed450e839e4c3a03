#include "binary/arch/trap_functions.h"

/* The kernel emulates a push, and single-steps a mov. */
__asm__(".text\n"
        "trap_emulated: push %rbx; pop %rbx; ret\n"
        "trap_stepped:  mov %rdi, %rax; ret\n");

void trap_emulated(void) __attribute__((visibility("hidden")));
void trap_stepped(void) __attribute__((visibility("hidden")));

void (*const trap_functions[TRAP_COUNT])(void) = {
    [TRAP_EMULATED] = trap_emulated,
    [TRAP_STEPPED] = trap_stepped,
};
