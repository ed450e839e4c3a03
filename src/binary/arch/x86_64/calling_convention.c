/* The System V ABI, and Go's internal one. */
#include "binary/arch/calling_convention.h"

#include <asm/perf_regs.h>

#define DWARF_R10 (DWARF_R9 + 1)
#define DWARF_R11 (DWARF_R9 + 2)
#define ARGUMENT_REGISTERS 6

uint8_t argument_register(unsigned index)
{
    static const uint8_t order[ARGUMENT_REGISTERS] = {DWARF_DI, DWARF_SI, DWARF_DX,
                                                      DWARF_CX, DWARF_R8, DWARF_R9};
    return index < COUNT_OF(order) ? order[index] : NO_ARGUMENT;
}

uint8_t go_argument_register(unsigned index)
{
    static const uint8_t order[] = {DWARF_AX, DWARF_BX, DWARF_CX,  DWARF_DI, DWARF_SI,
                                    DWARF_R8, DWARF_R9, DWARF_R10, DWARF_R11};
    return index < COUNT_OF(order) ? order[index] : NO_ARGUMENT;
}

struct operand stack_argument(unsigned index)
{
    /* The return address comes first. */
    return (struct operand){.kind = OPERAND_MEMORY,
                            .base = DWARF_SP,
                            .value = 8 * (1 + (int64_t)index - ARGUMENT_REGISTERS),
                            .size = 8};
}

bool register_is_scratch(uint8_t number)
{
    return number <= DWARF_R11 && number != DWARF_BX && number != DWARF_BP && number != DWARF_SP;
}

uint64_t perf_general_registers(void)
{
    return ((1ULL << (PERF_REG_X86_SP + 1)) - 1) |
           ((1ULL << (PERF_REG_X86_R15 + 1)) - (1ULL << PERF_REG_X86_R8));
}

bool register_can_hold_argument(uint8_t number)
{
    return number <= DWARF_R9;
}

bool row_has_no_frame(const struct unwind_row *row)
{
    return row->kind == ROW_OFFSET && row->cfa_register == DWARF_SP && row->cfa_offset == 8;
}
