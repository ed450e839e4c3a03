/* A program as link-time optimisation leaves it: mimalloc's fast path is part of its caller,
 * and mi_malloc has a copy for one size. */
#include "../target.h"

static char arena[1 << 16];
static char *next, *end;

SITE void *slow_path(size_t size) __asm__("_mi_malloc_generic");
SITE void *slow_path(size_t size)
{
    next = arena + size;
    end = arena + sizeof(arena);
    return arena;
}

static inline __attribute__((always_inline)) void *fast_path(size_t size)
{
    if ((size_t)(end - next) < size)
        return slow_path(size);
    next += size;
    return next - size;
}

SITE void *specialised(void) __asm__("mi_malloc.constprop.0");
SITE void *specialised(void)
{
    return next = arena + 32;
}

SITE void use_it(void)
{
    for (int i = 0; i < 10; i++)
        REQUIRE(fast_path(64));
    REQUIRE(specialised() && specialised());
}

SITE void use_libc(void)
{
    NOTE(malloc(64), 64);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(use_it), SCENARIO(use_libc),
                                                END_OF_SCENARIOS};

    (void)count;
    return play(arguments, scenarios);
}
