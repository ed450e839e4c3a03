/* A program with no C library, and so no allocator. It says "waiting" and sleeps. */
#include <sys/syscall.h>

static void call(long number, long first, const void *second, long third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
}

void _start(void)
{
    call(SYS_write, 1, "waiting\n", 8);
    for (;;)
        call(SYS_pause, 0, 0, 0);
}
