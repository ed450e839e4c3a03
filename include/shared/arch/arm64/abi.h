/* The registers, frames and pages of arm64. */
#pragma once

/* DWARF's numbers for the registers. Only code under arch/ uses these names. */
enum dwarf_register {
    DWARF_X0,
    DWARF_X19 = 19, /* the first that a function must preserve */
    DWARF_FP = 29,
    DWARF_LR, /* the link register, in which a call leaves its return address */
    DWARF_SP,
    DWARF_REGISTERS,
};

/* The registers that all code may name. */
#define REGISTER_SP DWARF_SP
#define REGISTER_FP DWARF_FP
/* No frame is based on a third one. */
#define HAS_EXTRA_REGISTER 0
#define REGISTER_EXTRA DWARF_FP
#define REGISTER_RESULT DWARF_X0

/* No kernel for this CPU has smaller pages, so an aligned piece of this size is mapped whole. */
#define MIN_PAGE_SIZE 4096

/* A program gets higher addresses only if it asks for them. */
#define USER_ADDRESS_BITS 48
#define IS_KERNEL_ADDRESS(address) ((__s64)(address) < 0)
/* The CPU ignores the top byte of a pointer to data. */
#define UNTAGGED(address) ((address) & ~(0xffULL << 56))

/* A return address without its signature, which takes the bits that the kernel leaves unused. */
#ifdef __bpf__
#define RETURN_ADDRESS_BITS(word) ((word)&settings.return_address_mask)
#else
#define RETURN_ADDRESS_BITS(word) without_signature(word)

/* The instruction is xpaclri, which a CPU without signatures passes over. */
SHARED_INLINE __u64 without_signature(__u64 word)
{
    register __u64 link __asm__("x30") = word;

    __asm__("hint #7" : "+r"(link));
    return link;
}
#endif

/* What the kernel replaces to set a probe, and with what: brk #5. */
typedef __u32 code_unit;
#define BREAKPOINT 0xd42000a0U

/* Whether a watchpoint traps once the write has been made, and not before it. */
#define WATCHPOINTS_TRAP_AFTER_WRITE 0

/* What a call instruction puts on the stack. */
#define CALL_PUSH_BYTES 0
/* How far below the stack pointer a function may keep data. */
#define RED_ZONE_BYTES 0
#define STACK_ALIGNMENT 16

/* The frame pointer points at its caller's value, and the return address follows. gcc puts this
 * record at the bottom of a frame, so it does not show the caller's stack pointer. */
#define FRAME_RECORD_RETURN 8
#define FRAME_RECORD_BYTES 16
#define FRAME_RECORD_IS_AT_TOP 0

/* Where a signal frame has the interrupted registers, from the trampoline's stack pointer. */
#define SIGNAL_FRAME_REGISTERS 312
#define SIGNAL_FRAME_IP (SIGNAL_FRAME_REGISTERS + 8 * DWARF_REGISTERS)

/* The DWARF number of the register at that index of a signal frame. */
SHARED_INLINE __u64 signal_frame_register(__u64 index)
{
    return index;
}

/* No entry of the PLT pushes anything, so there is no ROW_PLT. */
SHARED_INLINE int plt_has_pushed(__u64 ip, __s64 after_push)
{
    (void)ip;
    (void)after_push;
    return 0;
}

/* `condition` is that of a b.cond. The conditions come in pairs, of which the odd one is the
 * opposite of the even one. */
SHARED_INLINE int branch_is_taken(__u32 condition, __u64 flags)
{
    __u64 sign = flags >> 31 & 1, zero = flags >> 30 & 1, carry = flags >> 29 & 1;
    __u64 overflow = flags >> 28 & 1, at_least = sign ^ overflow ^ 1;
    __u64 pairs = zero | carry << 1 | sign << 2 | overflow << 3 | (carry & ~zero) << 4 |
                  at_least << 5 | (at_least & ~zero) << 6;

    return (pairs >> (condition >> 1 & 7) ^ condition) & 1;
}
