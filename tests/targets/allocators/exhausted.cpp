// Makes operator new throw, and leaks an array.
#include <cstdint>
#include <new>
#include <sys/resource.h>

#include "../target.h"

static volatile size_t too_much = SIZE_MAX / 2 - 4096;
static volatile size_t items = 250;

template <typename Call> static bool throws(Call call)
{
    try {
        call();
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

SITE void leak_array()
{
    NOTE(new int[items], items * sizeof(int));
}

// More rounds than the 64 return probes that the kernel lets a thread have pending.
SITE void huge()
{
    int caught = 0;

    for (int round = 0; round < 70; round++) {
        caught += throws([] { return operator new(too_much); });
        caught += throws([] { return operator new[](too_much, std::align_val_t{128}); });
        leak_array();
    }
    say("huge %d", caught);
}

SITE void *link_to(void *last)
{
    return new (operator new(60000)) void *(last);
}

SITE void ordinary()
{
    struct rlimit before;
    void *last = nullptr;

    REQUIRE(getrlimit(RLIMIT_AS, &before) == 0);
    struct rlimit none = {0, before.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &none) == 0);
    while (!throws([&] { last = link_to(last); }))
        continue;
    REQUIRE(setrlimit(RLIMIT_AS, &before) == 0);
    while (void *block = last) {
        last = *static_cast<void **>(block);
        operator delete(block);
    }
    leak_array();
    say("ordinary caught");
}

int main(int, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(huge), SCENARIO(ordinary),
                                                END_OF_SCENARIOS};

    return play(arguments, scenarios);
}
