/* How the kernel keeps a thread's registers on x86-64, and passes those of a system call. */
#pragma once

#include "bpf/helpers.h"
#include "shared.h"

#include <asm/unistd.h>

/* Part of the user ABI, so it needs no relocation. */
struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    unsigned long orig_ax, ip, cs, flags, sp, ss;
};

struct thread_struct {
    unsigned long fsbase;
} RELOCATED;

struct task_struct___x86 {
    struct thread_struct thread;
} RELOCATED;

#define SYSCALL_NUMBER(registers) ((registers)->orig_ax)
#define SYSCALL_RESULT(registers) ((registers)->ax)
#define SYSCALL_ARGUMENT_1(registers) ((registers)->di)
#define SYSCALL_ARGUMENT_2(registers) ((registers)->si)
#define SYSCALL_ARGUMENT_3(registers) ((registers)->dx)
#define SYSCALL_ARGUMENT_4(registers) ((registers)->r10)
#define SYSCALL_ARGUMENT_5(registers) ((registers)->r8)
#define SYSCALL_ARGUMENT_6(registers) ((registers)->r9)

static __always_inline __u64 instruction_pointer(const struct pt_regs *registers)
{
    return registers->ip;
}

static __always_inline __u64 stack_pointer(const struct pt_regs *registers)
{
    return registers->sp;
}

static __always_inline __u64 condition_flags(const struct pt_regs *registers)
{
    return registers->flags;
}

/* The address of the thread's control block. */
static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
    return ((const struct task_struct___x86 *)task)->thread.fsbase;
}

/* What pthread_self gives the thread. */
static __always_inline __u64 thread_handle(const struct task_struct *task)
{
    return thread_pointer(task);
}

static __always_inline void walk_load_registers(struct walk *walk, const struct pt_regs *registers)
{
    __u64 *to = walk->registers;

    to[DWARF_AX] = registers->ax;
    to[DWARF_DX] = registers->dx;
    to[DWARF_CX] = registers->cx;
    to[DWARF_BX] = registers->bx;
    to[DWARF_SI] = registers->si;
    to[DWARF_DI] = registers->di;
    to[DWARF_BP] = registers->bp;
    to[DWARF_SP] = registers->sp;
    to[DWARF_R8] = registers->r8;
    to[DWARF_R8 + 1] = registers->r9;
    to[DWARF_R8 + 2] = registers->r10;
    to[DWARF_R8 + 3] = registers->r11;
    to[DWARF_R8 + 4] = registers->r12;
    to[DWARF_R8 + 5] = registers->r13;
    to[DWARF_R8 + 6] = registers->r14;
    to[DWARF_R8 + 7] = registers->r15;
    walk->ip = registers->ip;
    walk->depth = 0;
    walk->known = ALL_REGISTERS;
    walk->interrupted = true;
}
