/* Built into the small ELF files from which the fuzzers start. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void *take(size_t size)
{
    return size > 4096 ? sbrk((intptr_t)size) : NULL;
}

void *malloc(size_t size)
{
    volatile char scratch[size % 64 + 1];

    scratch[0] = 0;
    return take(size + scratch[0]);
}

void *calloc(size_t count, size_t size)
{
    void *block = take(count * size);

    return block ? memset(block, 0, count * size) : NULL;
}

void *realloc(void *block, size_t size)
{
    return block ? block : malloc(size);
}

void free(void *block)
{
    if (block)
        brk(block);
}

void *new_block(size_t size) __asm__("_Znwm");
void *new_block(size_t size)
{
    void *block = malloc(size);

    if (!block)
        __builtin_trap();
    return block;
}
