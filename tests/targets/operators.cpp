// Calls each form of new and delete, from a function of its own, and makes new fail.
#include <cstdint>
#include <initializer_list>
#include <new>
#include <sys/resource.h>

#include "target.h"

// Multiples of the alignment, which libstdc++ would otherwise round the request up to.
static const size_t sizes[] = {128, 384, 1152, 20096, 1 << 20};
static constexpr std::align_val_t wide{128};
static volatile size_t too_much = SIZE_MAX / 2 - 4096;
static volatile size_t items = 250;

// Allocates each size three times, and frees two of the three.
#define FORM(name, allocate, release)                      \
    SITE void name()                                       \
    {                                                      \
        for (size_t size : sizes) {                        \
            for (int i = 0; i < 3; i++) {                  \
                struct block block = NOTE(allocate, size); \
                if (i > 0) {                               \
                    void *address = forget(block);         \
                    release;                               \
                }                                          \
            }                                              \
        }                                                  \
    }

FORM(plain, operator new(size), operator delete(address))
FORM(sized, operator new(size), operator delete(address, size))
FORM(quiet, operator new(size, std::nothrow), operator delete(address, std::nothrow))
FORM(aligned, operator new(size, wide), operator delete(address, wide))
FORM(aligned_sized, operator new(size, wide), operator delete(address, size, wide))
FORM(aligned_quiet, operator new(size, wide, std::nothrow),
                    operator delete(address, wide, std::nothrow))
FORM(array, operator new[](size), operator delete[](address))
FORM(array_sized, operator new[](size), operator delete[](address, size))
FORM(array_quiet, operator new[](size, std::nothrow), operator delete[](address, std::nothrow))
FORM(array_aligned, operator new[](size, wide), operator delete[](address, wide))
FORM(array_aligned_sized, operator new[](size, wide), operator delete[](address, size, wide))
FORM(array_aligned_quiet, operator new[](size, wide, std::nothrow),
                          operator delete[](address, wide, std::nothrow))

SITE void every_form()
{
    for (auto form :
         {plain, sized, quiet, aligned, aligned_sized, aligned_quiet, array, array_sized,
          array_quiet, array_aligned, array_aligned_sized, array_aligned_quiet})
        form();
}

template <typename Call> static bool throws(Call call)
{
    try {
        call();
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

SITE void in_new_handler()
{
    NOTE(malloc(333), 333);
    std::set_new_handler(nullptr);
}

SITE void after_catch()
{
    NOTE(operator new(48), 48);
}

// More rounds than the 64 return probes that the kernel lets a thread have pending.
SITE void exhaustion()
{
    int caught = 0;

    for (int round = 0; round < 100; round++) {
        caught += throws([] { return operator new(too_much); });
        caught += throws([] { return operator new[](too_much); });
        after_catch();
        caught += throws([] { return operator new(too_much, wide); });
        caught += throws([] { return operator new[](too_much, wide); });
        REQUIRE(!operator new(too_much, std::nothrow));
        REQUIRE(!operator new[](too_much, wide, std::nothrow));
        after_catch();
    }
    std::set_new_handler(in_new_handler);
    caught += throws([] { return operator new(too_much); });
    say("caught %d", caught);
}

SITE void leak_array()
{
    NOTE(new int[items], items * sizeof(int));
}

SITE void *link_to(void *last)
{
    return new (operator new(60000)) void *(last);
}

// A request of an ordinary size fails on another path than a huge one.
SITE void no_room()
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
    say("no room");
}

namespace shop
{
template <typename Item> struct Cart {
    OWN_FRAME Item *add(int count, const char *) const
    {
        return new Item[count];
    }
};
} // namespace shop

SITE void method()
{
    shop::Cart<long>().add(11, "pears");
}

int main(int, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(every_form), SCENARIO(exhaustion),
                                                SCENARIO(no_room), SCENARIO(method),
                                                END_OF_SCENARIOS};

    return play(arguments, scenarios);
}
