/* Capstone, which is loaded on first use. Its tables for every CPU take 5 MB, and most runs decode
 * only at their start. */
#pragma once

#include "base/library.h"

#include <capstone/capstone.h>

// clang-format off
#define DISASSEMBLER_FUNCTIONS(X) \
    X(cs_, open) X(cs_, close) X(cs_, option) X(cs_, malloc) X(cs_, free) X(cs_, disasm) \
    X(cs_, disasm_iter) X(cs_, regs_access)
// clang-format on

struct disassembler {
    DISASSEMBLER_FUNCTIONS(AS_FUNCTION_POINTER)
};

/* NULL if the library is missing. Any thread may call these. */
const struct disassembler *disassembler_hold(void);
void disassembler_release(void);
/* Unloads it, unless it has been held since the last call. */
void disassembler_unload_if_idle(void);
