/* Calls each of the C entry points of glibc or jemalloc, from a function of its own. */
#include <errno.h>
#include <stdint.h>

#include "target.h"

/* NULL unless jemalloc is linked. */
#define WEAK __attribute__((weak))
WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *block, size_t size, int flags);
WEAK size_t xallocx(void *block, size_t size, size_t extra, int flags);
WEAK void dallocx(void *block, int flags);
WEAK void sdallocx(void *block, size_t size, int flags);
#define MALLOCX_ZERO 0x40

/* glibc's other names for malloc and free. */
void *__libc_malloc(size_t size);
void __libc_free(void *block);

/* Both sides of size class boundaries, and blocks that glibc maps one by one. */
static const size_t sizes[] = {1,    8,    9,     24,    25,     100,     129,
                               1000, 4096, 14336, 14337, 200000, 3 << 20, 40 << 20};
#define SIZES (sizeof(sizes) / sizeof(sizes[0]))

static volatile size_t too_much = SIZE_MAX / 2 - 4096;

/* Allocates each size twice, and frees one of the two. */
#define ENTRY(name, allocate, requested, release)           \
    SITE void name(void)                                    \
    {                                                       \
        for (size_t i = 0; i < 2 * SIZES; i++) {            \
            size_t size = sizes[i / 2];                     \
            struct block block = NOTE(allocate, requested); \
            if (i % 2 == 0) {                               \
                void *address = forget(block);              \
                release;                                    \
            }                                               \
        }                                                   \
    }

static void *stored;

ENTRY(by_malloc, malloc(size), size, free(address))
ENTRY(by_calloc, calloc(3, size), 3 * size, free(address))
ENTRY(by_realloc_of_null, realloc(NULL, size), size, free(address))
ENTRY(by_reallocarray, reallocarray(NULL, size, 2), 2 * size, free(address))
ENTRY(by_posix_memalign, posix_memalign(&stored, 256, size) ? NULL : stored, size, free(address))
ENTRY(by_aligned_alloc, aligned_alloc(64, 64 * (size % 999 + 1)), 64 * (size % 999 + 1),
      free(address))
ENTRY(by_memalign, memalign(8192, size), size, free(address))
ENTRY(by_memalign_of_a_word, memalign(8, size), size, free(address))
ENTRY(by_valloc, valloc(size), size, free(address))
ENTRY(freed_by_realloc, malloc(size), size, REQUIRE(!realloc(address, 0)))
ENTRY(by_pvalloc, pvalloc(size), size, free(address))
ENTRY(by_alias, __libc_malloc(size), size, __libc_free(address))
ENTRY(by_mallocx, mallocx(size, MALLOCX_ZERO), size, dallocx(address, 0))
ENTRY(by_aligned_mallocx, mallocx(size, 9), size, sdallocx(address, size, 9))
ENTRY(freed_by_sdallocx, malloc(size), size, sdallocx(address, size, 0))

/* Grows a block through every size and shrinks it again, so that it both moves and stays. */
#define RESIZER(name, resize)                                       \
    SITE void name(void)                                            \
    {                                                               \
        struct block block = NOTE(malloc(5), 5);                    \
        for (size_t i = 0; i < 2 * SIZES - 4; i++) {                \
            size_t size = sizes[i < SIZES ? i : 2 * SIZES - 1 - i]; \
            void *address = forget(block);                          \
            block = NOTE(resize, size);                             \
        }                                                           \
    }

RESIZER(by_realloc, realloc(address, size))
RESIZER(by_growing_reallocarray, reallocarray(address, size, 1))
RESIZER(by_rallocx, rallocx(address, size, 0))

SITE void of_no_bytes(void)
{
    NOTE(malloc(0), 0);
    free(forget(NOTE(malloc(0), 0)));
    free(NULL);
}

SITE void every_entry(void)
{
    by_malloc();
    by_calloc();
    by_realloc_of_null();
    by_realloc();
    by_reallocarray();
    by_growing_reallocarray();
    by_posix_memalign();
    by_aligned_alloc();
    by_memalign();
    by_memalign_of_a_word();
    by_valloc();
    freed_by_realloc();
    of_no_bytes();
    if (mallocx) {
        by_mallocx();
        by_aligned_mallocx();
        by_rallocx();
        freed_by_sdallocx();
    } else {
        by_pvalloc();
        by_alias();
    }
}

SITE void shrink_in_place(void)
{
    void *block = mallocx(1 << 20, 0);

    /* Only a large block shrinks, and this is one even with pages of 64 KiB. */
    REQUIRE(xallocx(block, 1 << 18, 0, 0) < 1 << 20);
    say("usable %zu", malloc_usable_size(block));
}

/* Six calls fail, and one block stays live. */
SITE void failures(void)
{
    struct block survivor = NOTE(malloc(777), 777);

    stored = survivor.address; /* what a failed posix_memalign leaves there is no new block */
    REQUIRE(!malloc(too_much));
    REQUIRE(!calloc(too_much, 8));
    REQUIRE(!memalign(64, too_much));
    REQUIRE(!realloc(survivor.address, too_much));
    REQUIRE(posix_memalign(&stored, 64, too_much) == ENOMEM);
    REQUIRE(posix_memalign(&stored, 3, 100) == EINVAL);
}

static void *older[100];

SITE void free_older_blocks(void)
{
    NOTE(malloc(50), 50);
    for (size_t i = 1; i < 100; i++)
        free(older[i]);
    NOTE(realloc(older[0], 5000), 5000);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(every_entry),       SCENARIO(shrink_in_place), SCENARIO(failures),
        SCENARIO(free_older_blocks), END_OF_SCENARIOS,
    };

    (void)count;
    for (size_t i = 0; i < 100; i++)
        older[i] = malloc(1000);
    return play(arguments, scenarios);
}
