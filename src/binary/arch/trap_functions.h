/* Functions of our own, on which the cost of a probe can be timed. */
#pragma once

#include "shared.h"

/* Each begins with an instruction that takes that kind of trap, and does nothing else. */
extern void (*const trap_functions[TRAP_COUNT])(void);
