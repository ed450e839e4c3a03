#include "binary/arch/trap_functions.h"

#include <stddef.h>

/* The kernel emulates an adr, and single-steps a mov. Each is called through a pointer, so a
 * landing mark comes first. */
__asm__(".text\n"
        ".balign 4\n"
        "trap_emulated: hint #34; adr x0, .; ret\n"
        "trap_stepped:  hint #34; mov x0, x1; ret\n");

void trap_emulated(void) __attribute__((visibility("hidden")));
void trap_stepped(void) __attribute__((visibility("hidden")));

void (*const trap_functions[TRAP_COUNT])(void) = {
    [TRAP_EMULATED] = trap_emulated,
    [TRAP_STEPPED] = trap_stepped,
};

const unsigned trap_offset = 4;

const char *const kernel_trap_entries[] = {
    "el0_brk64", "el0_softstp", "el0_dbg", "do_debug_exception", NULL,
};
