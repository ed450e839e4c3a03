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
#define HAS_EXTRA_REGISTER 1
#define REGISTER_EXTRA DWARF_BX
#define REGISTER_RESULT DWARF_AX

/* No kernel for this CPU has smaller pages, so an aligned piece of this size is mapped whole. */
#define MIN_PAGE_SIZE 4096

/* A program gets higher addresses only if it asks for them. */
#define USER_ADDRESS_BITS 47
#define IS_KERNEL_ADDRESS(address) ((__s64)(address) < 0)
/* Pointers have no tags, and return addresses no signatures. */
#define UNTAGGED(address) (address)
#define RETURN_ADDRESS_BITS(word) (word)

/* What the kernel replaces to set a probe, and with what. */
typedef __u8 code_unit;
#define BREAKPOINT 0xcc

/* Whether a watchpoint traps once the write has been made, and not before it. */
#define WATCHPOINTS_TRAP_AFTER_WRITE 1

/* What a call instruction puts on the stack: its return address. */
#define CALL_PUSH_BYTES 8
/* How far below the stack pointer a function may keep data. */
#define RED_ZONE_BYTES 128
#define STACK_ALIGNMENT 16

/* The frame pointer points at its caller's value, and the return address follows. */
#define FRAME_RECORD_RETURN 8
#define FRAME_RECORD_BYTES 16
#define FRAME_RECORD_IS_AT_TOP 1

/* Where a signal frame has the interrupted registers, from the trampoline's stack pointer. */
#define SIGNAL_FRAME_REGISTERS 40
#define SIGNAL_FRAME_IP (SIGNAL_FRAME_REGISTERS + 8 * DWARF_REGISTERS)

/* The DWARF number of the register at that index of a signal frame. */
SHARED_INLINE __u64 signal_frame_register(__u64 index)
{
    return 0x72013645fedcba98ULL >> (4 * index) & 15;
}

/* An entry of the PLT has 16 bytes, and pushes a word on its way to the dynamic loader. */
SHARED_INLINE int plt_has_pushed(__u64 ip, __s64 after_push)
{
    return (__s64)(ip & 15) >= after_push;
}

/* `condition` is the low four bits of the branch's opcode. The conditions come in pairs, of which
 * the odd one is the opposite of the even one. */
SHARED_INLINE int branch_is_taken(__u32 condition, __u64 flags)
{
    __u64 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    __u64 overflow = flags >> 11 & 1, less = sign ^ overflow;
    __u64 pairs = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                  parity << 5 | less << 6 | (less | zero) << 7;

    return (pairs >> (condition >> 1 & 7) ^ condition) & 1;
}
