#pragma once

static inline long bare_syscall(long number, long first, long second, long third, long fourth,
                                long fifth)
{
    register long x0 __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth, x4 __asm__("x4") = fifth, x5 __asm__("x5") = 0;
    register long x8 __asm__("x8") = number;

    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
}

/* ldr x16, .+8; br x16; and the address */
static inline void write_jump(void *from, uintptr_t to)
{
    uint32_t jump[4] = {0x58000050, 0xd61f0200};

    memcpy(jump + 2, &to, sizeof(to));
    memcpy(from, jump, sizeof(jump));
    __builtin___clear_cache(from, (char *)from + sizeof(jump));
}

/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #16; ret */
static const uint32_t framed_stub[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
/* str x30, [sp, #-16]!; blr x1; ldr x30, [sp], #16; ret */
static const uint32_t frameless_stub[] = {0xf81f0ffe, 0xd63f0020, 0xf84107fe, 0xd65f03c0};

#define UNDESCRIBED_BODY                                                                 \
    "bti c; stp x29, x30, [sp, #-16]!; stp xzr, xzr, [sp, #-16]!; mov x29, #0; blr x0\n" \
    "add sp, sp, #16; ldp x29, x30, [sp], #16; ret\n"

/* A call overwrites the link register, so that has to be saved first. */
#define STARTS_WITH_CALL_BODY                                                                     \
    ".cfi_startproc; bti c; mov x15, x30; .cfi_register x30, x15; bl 1f; ret x15; .cfi_endproc\n" \
    ".subsection 1; 1: .cfi_startproc; ret; .cfi_endproc; .subsection 0\n"

/* A constant that does not fit into the instruction goes into a register. */
#define COMPARE_WITH(value, constant) \
    __asm__ volatile("cmp %0, %1" : : "r"(value), "rI"((uint64_t)(constant)) : "cc")

#define SYS_poll_of_libc SYS_ppoll
