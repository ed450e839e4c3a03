/* The machine code of the targets. Each CPU's header defines these:
 *
 * bare_syscall         a system call without the C library
 * write_jump           overwrites a function's start with a jump
 * framed_stub          code for `void *stub(size_t size, void *(*allocate)(size_t))`
 * frameless_stub       the same, leaving the frame pointer alone
 * UNDESCRIBED_BODY     calls its argument with a frame pointer that leads nowhere
 * STARTS_WITH_CALL_BODY  begins with a call, and has unwind data
 * COMPARE_WITH         compares a value with a constant, as a compiler would
 * SYS_poll_of_libc     the system call behind poll() */
#pragma once

#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#ifdef __aarch64__
#include "arm64/code.h"
#else
#include "x86_64/code.h"
#endif

#define ASSEMBLY_FUNCTION(name, body)                                                             \
    __asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.type " #name ", @function\n" #name \
            ":\n" body ".size " #name ", . - " #name "\n.popsection")
