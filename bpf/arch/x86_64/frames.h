/* What calls, probes and longjmp leave on the stack on x86-64. */
#pragma once

#include "bpf/arch/x86_64/registers.h"

/* At a function's entry, or at its return instruction. */
static __always_inline __u64 entry_return_address(const struct walk *walk)
{
    return user_word(walk->registers[DWARF_SP]);
}

/* In a function that has no frame, wherever it stands. */
static __always_inline __u64 leaf_return_address(const struct pt_regs *registers)
{
    return user_word(stack_pointer(registers));
}

/* The return address stays on the stack. */
static __always_inline void walk_restore_link(struct walk *walk UNUSED, __u64 return_address UNUSED)
{
}

/* Whether the call that was entered with `sp` may still return to `address`, or to the trampoline
 * of a return probe. */
static __always_inline bool return_is_pending(struct scratch *scratch UNUSED, __u64 sp,
                                              __u64 address, __u64 trampoline)
{
    __u64 slot = user_word(sp);

    return slot == address || slot == trampoline;
}

/* Moves a walk from a function's entry, or from its return instruction, to its caller. */
static __always_inline void walk_return_to(struct walk *walk, __u64 return_address)
{
    walk->ip = return_address;
    walk->registers[DWARF_SP] += CALL_PUSH_BYTES;
    walk->known = CALLER_REGISTERS;
    walk->interrupted = false;
    walk->depth = 0;
}

static __always_inline void walk_to_caller(struct walk *walk)
{
    walk_return_to(walk, entry_return_address(walk));
}

/* From a trap until its handler has run, the instruction pointer is one past the breakpoint. It is
 * there too after an emulated one-byte push, but then the register is on top of the stack. */
static __always_inline bool is_past_breakpoint(const struct walk *walk)
{
    __u64 top = 0;

    if (user_byte(walk->ip - 1) != BREAKPOINT)
        return false;
    bpf_probe_read_user(&top, sizeof(top), (void *)walk->registers[DWARF_SP]);
    return top != walk->registers[DWARF_BX] && top != walk->registers[DWARF_BP];
}

/* `rep movs` or `rep stos`, in the kernel or the program. */
static __always_inline bool is_string_instruction_at(__u64 address)
{
    __u8 code[3] = {};

    if (IS_KERNEL_ADDRESS(address))
        bpf_probe_read_kernel(code, sizeof(code), (void *)address);
    else
        bpf_probe_read_user(code, sizeof(code), (void *)address);

    __u8 operation = ((code[1] & 0xf0) == 0x40 ? code[2] : code[1]) & 0xfe;
    return code[0] == 0xf3 && (operation == 0xa4 || operation == 0xaa);
}

/* The trampoline of a return probe pushes three words. It ends with `pop %r11; pop %rcx; ret`. */
#define TRAMPOLINE_STACK_BYTES 24
#define POP_R11_PREFIX 0x41
#define POP_RCX 0x59

/* Moves a thread in those last instructions to where it will return. */
static __always_inline void walk_leave_trampoline(struct walk *walk)
{
    __u8 next = user_byte(walk->ip);

    walk->registers[DWARF_SP] += next == POP_R11_PREFIX ? 16 : next == POP_RCX ? 8 : 0;
    walk->ip = entry_return_address(walk);
    walk->registers[DWARF_SP] += CALL_PUSH_BYTES;
    walk->interrupted = false;
}

/* Where a jmp_buf has the stack pointer, and a thread's control block the key to glibc's. */
#define JUMP_BUFFER_SP 48
#define POINTER_GUARD 48
#define POINTER_ROTATION 17

static __always_inline bool can_be_sp(__u64 word)
{
    return !(word >> USER_ADDRESS_BITS) && !(word & 7);
}

/* The stack pointer that a longjmp will restore, or 0. glibc mangles it, and musl does not. */
static __always_inline __u64 jump_buffer_sp(__u64 buffer)
{
    __u64 sp = user_word(buffer + JUMP_BUFFER_SP);

    if (!can_be_sp(sp))
        sp = (sp >> POINTER_ROTATION | sp << (64 - POINTER_ROTATION)) ^
             user_word(thread_pointer(bpf_get_current_task_btf()) + POINTER_GUARD);
    return can_be_sp(sp) ? sp : 0;
}
