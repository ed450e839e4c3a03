/* The registers, frames and pages of x86-64. */
#pragma once

/* DWARF's numbers for the registers. Only code under arch/ uses these names. */
enum dwarf_register {
    DWARF_AX,
    DWARF_DX,
    DWARF_CX,
    DWARF_BX,
    DWARF_SI,
    DWARF_DI,
    DWARF_BP,
    DWARF_SP,
    DWARF_R8,
    DWARF_R9,
    DWARF_REGISTERS = 16,
};

/* The registers that all code may name. */
#define REGISTER_SP DWARF_SP
#define REGISTER_FP DWARF_BP
/* A further callee-saved one that the unwinder follows, since some frames are based on it. */
#define REGISTER_EXTRA DWARF_BX
#define REGISTER_RESULT DWARF_AX

/* No kernel for this CPU has smaller pages, so an aligned piece of this size is mapped whole. */
#define MIN_PAGE_SIZE 4096

#define BREAKPOINT 0xcc
