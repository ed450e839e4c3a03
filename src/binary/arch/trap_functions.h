/* The functions in which a probe's trap can be timed, and those in which the kernel handles it. */
#pragma once

#include "shared.h"

/* Each has an instruction at `trap_offset` that takes that kind of trap, and does nothing else. */
extern void (*const trap_functions[TRAP_COUNT])(void);
extern const unsigned trap_offset;
/* The names of the kernel's entry points for such a trap, in a list that ends with NULL. */
extern const char *const kernel_trap_entries[];
