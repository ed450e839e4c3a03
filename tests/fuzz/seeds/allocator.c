/* Built into the small ELF files from which the fuzzers start. */
#define _SDT_HAS_SEMAPHORES 1

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/sdt.h>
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

/* A tree in the shape of jemalloc's, with "version" and "arena.N.purge". */
struct node {
    long is_named;
    const void *name_or_index;
    size_t count;
    const struct node *children;
    void (*handler)(void *);
};

static const struct node leaves[] = {{1, "purge", 0, NULL, free}};
static const struct node any_arena = {1, "", 1, leaves, NULL};

static const struct node *arena_at(size_t index)
{
    return index < 4096 ? &any_arena : NULL;
}

static const struct node arenas = {0, arena_at, 0, NULL, NULL};
static const struct node top[] = {{1, "version", 0, NULL, free}, {1, "arena", 1, &arenas, NULL}};
static const struct node root = {1, "", 2, top, NULL};

unsigned short seed_tick_semaphore __attribute__((section(".probes")));

const void *mallctlbymib(const size_t *mib, size_t length)
{
    DTRACE_PROBE2(seed, tick, length, mib[1]);
    return &root;
}
