/* A program with no C library, and so no allocator. It says "waiting" and sleeps. */
#include "../arch/code.h"

void _start(void)
{
    bare_syscall(SYS_write, 1, (long)"waiting\n", 8, 0, 0);
    for (;;)
        bare_syscall(SYS_ppoll, 0, 0, 0, 0, 0);
}
