/* Maps, touches and unmaps without rest. Between, it keeps one mapping in every thousand. */
#include "target.h"

#include <sys/mman.h>

#define BYTES (16 * (size_t)getpagesize())
#define MOST_KEPT 2000

static inline __attribute__((always_inline)) void *map_and_fill(void)
{
    void *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(memory != MAP_FAILED);
    for (size_t i = 0; i < BYTES; i += (size_t)getpagesize())
        ((volatile char *)memory)[i] = 1;
    return memory;
}

SITE void map_briefly(void)
{
    REQUIRE(!munmap(map_and_fill(), BYTES));
}

SITE void map_nothing(void)
{
    REQUIRE(!munmap(mmap(NULL, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), BYTES));
}

SITE void map_for_good(void)
{
    map_and_fill();
}

int main(int count, char **arguments)
{
    int touches = count > 1 && !strcmp(arguments[1], "touching");

    await_test();
    for (unsigned long round = 0;; round++) {
        if (round % 1000 == 0 && round / 1000 < MOST_KEPT)
            map_for_good();
        else if (touches)
            map_briefly();
        else
            map_nothing();
    }
}
