/* What the stand-ins for newer allocators share. Each has the names, constants and layout that
 * memtrace relies on in the real one, and little else: it serves one thread and reuses nothing. */
#ifndef TESTS_STAND_IN_H
#define TESTS_STAND_IN_H

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define ARENA_BYTES (16UL << 30)
#define ALIAS(target) __attribute__((alias(#target), copy(target)))

size_t malloc_usable_size(void *block);
/* Each stand-in defines it. `align` is 0 or a power of two. */
static void *place(size_t size, size_t align);

static inline uintptr_t round_up(uintptr_t value, uintptr_t step)
{
    return (value + step - 1) / step * step;
}

/* Leaves `before` bytes free in front of the result. */
static inline char *take(size_t before, size_t size, size_t align)
{
    static char *next;

    if (!next)
        next = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    char *start = (char *)round_up((uintptr_t)next + before, align > 16 ? align : 16);
    next = start + size;
    return start;
}

/* For a stand-in that keeps each block's usable size in front of it. */
static inline void *place_with_header(size_t usable, size_t align)
{
    size_t *block = (size_t *)take(sizeof(size_t), usable, align);

    block[-1] = usable;
    return block;
}

static inline void *move(void *old, size_t size)
{
    size_t kept = old ? malloc_usable_size(old) : 0;
    void *block = place(size, 0);

    if (kept)
        memcpy(block, old, kept < size ? kept : size);
    return block;
}

void *malloc(size_t size)
{
    return place(size, 0);
}

void free(void *block)
{
    __asm__ volatile("" : : "r"(block));
}

void *realloc(void *old, size_t size)
{
    return move(old, size);
}

void *aligned_alloc(size_t align, size_t size)
{
    return place(size, align);
}

int posix_memalign(void **out, size_t align, size_t size)
{
    *out = place(size, align);
    return 0;
}

#endif
