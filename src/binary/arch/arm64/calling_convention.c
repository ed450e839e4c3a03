/* The procedure call standard, and Go's internal one. */
#include "binary/arch/calling_convention.h"

#include <asm/perf_regs.h>

#define ARGUMENT_REGISTERS 8
#define GO_ARGUMENT_REGISTERS 16

uint8_t argument_register(unsigned index)
{
    return index < ARGUMENT_REGISTERS ? DWARF_X0 + index : NO_ARGUMENT;
}

uint8_t go_argument_register(unsigned index)
{
    return index < GO_ARGUMENT_REGISTERS ? DWARF_X0 + index : NO_ARGUMENT;
}

struct operand stack_argument(unsigned index)
{
    return (struct operand){.kind = OPERAND_MEMORY,
                            .base = DWARF_SP,
                            .value = 8 * ((int64_t)index - ARGUMENT_REGISTERS),
                            .size = 8};
}

bool register_is_scratch(uint8_t number)
{
    return number < DWARF_X19 || number == DWARF_LR;
}

uint64_t perf_general_registers(void)
{
    return (1ULL << (PERF_REG_ARM64_SP + 1)) - 1;
}

bool register_can_hold_argument(uint8_t number)
{
    return number < DWARF_FP;
}

bool row_has_no_frame(const struct unwind_row *row)
{
    return row->kind == ROW_OFFSET && row->cfa_register == DWARF_SP && !row->cfa_offset;
}
