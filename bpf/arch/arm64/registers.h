/* How the kernel keeps a thread's registers on arm64, and passes those of a system call. */
#pragma once

#include "bpf/helpers.h"
#include "shared.h"

#include <asm/unistd.h>

/* The part of the kernel's struct that is user ABI, and so needs no relocation. A sample has no
 * more than this. */
struct pt_regs {
    unsigned long regs[31], sp, pc, pstate;
};

struct pt_regs___arm64 {
    __u64 orig_x0;
    __s32 syscallno;
} RELOCATED;

struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
} RELOCATED;

struct task_struct___arm64 {
    struct robust_list_head *robust_list;
    struct thread_struct thread;
} RELOCATED;

#define SYSCALL_NUMBER(registers) ((__u64)((const struct pt_regs___arm64 *)(registers))->syscallno)
#define SYSCALL_RESULT(registers) ((registers)->regs[0])
#define SYSCALL_ARGUMENT_1(registers) (((const struct pt_regs___arm64 *)(registers))->orig_x0)
#define SYSCALL_ARGUMENT_2(registers) ((registers)->regs[1])
#define SYSCALL_ARGUMENT_3(registers) ((registers)->regs[2])
#define SYSCALL_ARGUMENT_4(registers) ((registers)->regs[3])
#define SYSCALL_ARGUMENT_5(registers) ((registers)->regs[4])
#define SYSCALL_ARGUMENT_6(registers) ((registers)->regs[5])

static __always_inline __u64 instruction_pointer(const struct pt_regs *registers)
{
    return registers->pc;
}

static __always_inline __u64 stack_pointer(const struct pt_regs *registers)
{
    return registers->sp;
}

static __always_inline __u64 condition_flags(const struct pt_regs *registers)
{
    return registers->pstate;
}

/* As the thread was started with, or had when it last left a CPU. A program sets the register
 * without the kernel, so after an exec this is the old program's until then. */
static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
    return ((const struct task_struct___arm64 *)task)->thread.uw.tp_value;
}

/* An address a little above what pthread_self gives the thread. glibc has its list of robust locks
 * there, and tells the kernel at once. */
static __always_inline __u64 thread_handle(const struct task_struct *task)
{
    __u64 list = (__u64)BPF_CORE_READ((const struct task_struct___arm64 *)task, robust_list);

    return list ? list : thread_pointer(task);
}

static __always_inline void walk_load_registers(struct walk *walk, const struct pt_regs *registers)
{
    /* The verifier allows only constant offsets into a program's context. */
#pragma unroll
    for (int number = 0; number < DWARF_SP; number++)
        walk->registers[number] = registers->regs[number];
    walk->registers[DWARF_SP] = registers->sp;
    walk->ip = registers->pc;
    walk->depth = 0;
    walk->known = ALL_REGISTERS;
    walk->interrupted = true;
}
