/* Where a function finds its arguments. Registers are given by their DWARF numbers. */
#pragma once

#include "base/base.h"
#include "shared.h"

/* The register that carries an integer argument, counted from 0; or NO_ARGUMENT. */
uint8_t argument_register(unsigned index);
/* The same for the words of a Go function's arguments. */
uint8_t go_argument_register(unsigned index);
/* Where an integer argument that has no register is, at a function's first instruction. */
struct operand stack_argument(unsigned index);
/* Whether a function may overwrite the register without saving it. */
bool register_is_scratch(uint8_t number);
/* The mask that asks a perf event for the general registers. */
uint64_t perf_general_registers(void);
/* Whether a probe's cookie can name the register as the place of an argument. */
bool register_can_hold_argument(uint8_t number);
/* Whether the row describes a stack that is as the call left it. */
bool row_has_no_frame(const struct unwind_row *row);
