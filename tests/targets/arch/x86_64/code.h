#pragma once

static inline long bare_syscall(long number, long first, long second, long third, long fourth,
                                long fifth)
{
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth, r9 __asm__("r9") = 0;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* movabs $to, %rax; jmp *%rax */
static inline void write_jump(void *from, uintptr_t to)
{
    unsigned char jump[12] = {0x48, 0xb8, [10] = 0xff, 0xe0};

    memcpy(jump + 2, &to, sizeof(to));
    memcpy(from, jump, sizeof(jump));
}

/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const unsigned char framed_stub[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
/* push %rax; call *%rsi; pop %rcx; ret */
static const unsigned char frameless_stub[] = {0x50, 0xff, 0xd6, 0x59, 0xc3};

#define UNDESCRIBED_BODY \
    "push %rbp; push $0; push $0; xor %ebp, %ebp; call *%rdi; add $16, %rsp; pop %rbp; ret\n"

#define STARTS_WITH_CALL_BODY                      \
    ".cfi_startproc; call 1f; ret; .cfi_endproc\n" \
    ".subsection 1; 1: .cfi_startproc; ret; .cfi_endproc; .subsection 0\n"

#define COMPARE_WITH(value, constant) __asm__ volatile("cmp %1, %0" : : "r"(value), "i"(constant))

#define SYS_poll_of_libc SYS_poll
