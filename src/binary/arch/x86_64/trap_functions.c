#include "binary/arch/trap_functions.h"

#include <stddef.h>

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

const unsigned trap_offset = 0;

const char *const kernel_trap_entries[] = {
    "asm_exc_int3",
    "exc_int3",
    "asm_exc_debug",
    "exc_debug",
    "noist_exc_debug",
    "__x64_sys_uprobe",
    "__x64_sys_uretprobe",
    "handle_syscall_uprobe",
    NULL,
};
