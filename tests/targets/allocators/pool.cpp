// A pool that gets its memory from malloc, so that its first block has the address of malloc's.
#include <new>

#include "../target.h"

struct Pool {
    char *next;
    char *end;
};

extern "C" OWN_FRAME void *pool_get(Pool *pool, size_t size)
{
    if (size > 1 << 16)
        throw std::bad_alloc();
    if (pool->end - pool->next < static_cast<long>(size)) {
        pool->next = static_cast<char *>(malloc(1 << 16));
        pool->end = pool->next + (1 << 16);
    }
    pool->next += size;
    return pool->next - size;
}

extern "C" OWN_FRAME void pool_put(Pool *, void *block)
{
    *static_cast<volatile char *>(block) = 0;
}

extern "C" OWN_FRAME void *pool_grow(Pool *pool, size_t size, void *block)
{
    void *larger = pool_get(pool, size);

    pool_put(pool, block);
    return larger;
}

static Pool pool;

SITE void kept()
{
    pool_get(&pool, 1000);
}

SITE void returned()
{
    pool_put(&pool, pool_get(&pool, 300));
}

SITE void grown()
{
    pool_grow(&pool, 70, pool_get(&pool, 20));
}

SITE void use()
{
    int caught = 0;

    for (int i = 0; i < 100; i++) {
        kept();
        try {
            pool_get(&pool, 1 << 20);
        } catch (const std::bad_alloc &) {
            caught++;
        }
        returned();
        grown();
    }
    say("caught %d", caught);
}

int main(int, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(use), END_OF_SCENARIOS};

    return play(arguments, scenarios);
}
