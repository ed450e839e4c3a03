/* A 32-bit program. It says "waiting" and sleeps. */
enum {
    WRITE = 4,
    PAUSE = 29,
};

static void call(int number, int first, const void *second, int third)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
}

void _start(void)
{
    call(WRITE, 1, "waiting\n", 8);
    for (;;)
        call(PAUSE, 0, 0, 0);
}
