/* A small event framework. Event N keeps N * 1,000 bytes, and one byte is kept after each. */
#define _SDT_HAS_SEMAPHORES 1
#include "target.h"

#include <csetjmp>
#include <ctime>
#include <dlfcn.h>
#include <string>
#include <sys/sdt.h>

static const int EVENTS = 20;

volatile unsigned short shop_begin_semaphore __attribute__((section(".probes")));
volatile unsigned short shop_end_semaphore __attribute__((section(".probes")));

extern "C" {
SITE void *keep(size_t size)
{
    void *block = malloc(size);

    REQUIRE(block);
    return block;
}

SITE void open_shop()
{
}

SITE void close_shop()
{
}

/* Its last argument is on the stack. */
SITE void command(int, long, long, long, long, long, const char *)
{
}

SITE void spin_while_open();
SITE void spin_while_closed();
}

namespace shop
{
struct Incident {
    long number;
    std::string type;
};

enum Exit {
    RETURNS,
    THROWS,
    JUMPS
};

static std::jmp_buf outside;

struct Loop {
    OWN_FRAME void process(int number, Exit exit)
    {
        keep(number * 1000UL);
        if (exit == THROWS)
            throw 0;
        if (exit == JUMPS)
            std::longjmp(outside, 1); // NOLINT(cert-err52-cpp)
    }

    OWN_FRAME void fire(const Incident &)
    {
    }
};
} // namespace shop

SITE void calls()
{
    shop::Loop loop;

    for (int number = 1; number <= EVENTS; number++) {
        loop.process(number, shop::RETURNS);
        keep(1);
    }
}

SITE void escapes()
{
    static shop::Loop loop;

    for (volatile int number = 1; number <= EVENTS; number = number + 1) {
        try {
            if (!setjmp(shop::outside)) // NOLINT(cert-err52-cpp)
                loop.process(number, number % 2 ? shop::THROWS : shop::JUMPS);
        } catch (int) {
        }
        keep(1);
    }
}

/* The names are short enough to need no allocation. */
SITE void incidents()
{
    shop::Loop loop;

    for (int number = 1; number <= EVENTS; number++) {
        loop.fire({number, "BeginEvent"});
        loop.fire({number, "BeginEvents"});
        keep(number * 1000UL);
        loop.fire({number, "EndEvent"});
        keep(1);
    }
}

SITE void probes()
{
    for (int number = 1; number <= EVENTS; number++) {
        if (shop_begin_semaphore)
            DTRACE_PROBE2(shop, begin, -number, "sale");
        DTRACE_PROBE2(shop, begin, number, "visit");
        keep(number * 1000UL);
        if (shop_end_semaphore)
            DTRACE_PROBE(shop, end);
        keep(1);
    }
    await_test();
    say("semaphores %d", shop_begin_semaphore + shop_end_semaphore);
}

SITE void shifts()
{
    close_shop();
    keep(1);
    open_shop();
    void *freed_when_closed = keep(20);
    open_shop();
    keep(300);
    close_shop();
    close_shop();
    keep(4000);
    free(freed_when_closed);
    open_shop();
    keep(50000);
    /* An `int` leaves the upper half of its register to chance. */
    reinterpret_cast<void (*)(long, long, long, long, long, long, const char *)>(
        reinterpret_cast<void (*)()>(command))(0x77fffffffe, 0, 0, 0, 0, 0, "other");
    keep(600000);
    command(2, 0, 0, 0, 0, 0, "go");
    keep(7000000);
}

static inline __attribute__((always_inline)) void spin()
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 100000; i = i + 1)
            continue;
}

void spin_while_open()
{
    spin();
}

void spin_while_closed()
{
    spin();
}

SITE void spins()
{
    spin_while_closed();
    open_shop();
    spin_while_open();
    close_shop();
    spin_while_closed();
}

SITE void slow_start()
{
    keep(1);
    open_shop();
    await_test();
    keep(20);
}

SITE void plugin()
{
    void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);

    REQUIRE(library);
    if (getenv("AWAIT_PLUGIN"))
        await_test();
    for (int i = 0; i < EVENTS; i++)
        REQUIRE(reinterpret_cast<void *(*)()>(dlsym(library, "plugin_entry"))());
}

SITE void sizes()
{
    keep(400000);
    keep(500000);
    free(keep(500001));
    keep(200000);
}

int main(int, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(calls),  SCENARIO(escapes), SCENARIO(incidents),  SCENARIO(probes),
        SCENARIO(shifts), SCENARIO(spins),   SCENARIO(slow_start), SCENARIO(plugin),
        SCENARIO(sizes),  END_OF_SCENARIOS};

    return play(arguments, scenarios);
}
