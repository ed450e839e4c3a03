/* Functions whose names take some finding. */
#include "target.h"

extern const char __executable_start[];

static inline __attribute__((always_inline)) void inlined_inner(void)
{
    say("line %d", malloc(101) ? __LINE__ : 0);
}

static inline __attribute__((always_inline)) void inlined_outer(void)
{
    inlined_inner();
}

SITE void host(void)
{
    inlined_outer();
}

/* Not static: gcc puts only the linkage names of external functions in the DWARF. */
void rust_legacy(void) __asm__("_ZN4shop4cart8add_item17h0f3a9c41d27be865E");
OWN_FRAME void rust_legacy(void)
{
    REQUIRE(malloc(102));
}

void rust_v0(void) __asm__("_RNvNtCs1234_4shop4cart8checkout");
OWN_FRAME void rust_v0(void)
{
    REQUIRE(malloc(103));
}

/* Tests take this symbol away, or give it another name. */
SITE void victim(void)
{
    REQUIRE(malloc(104));
}

SITE void everything(void)
{
    host();
    rust_legacy();
    rust_v0();
    victim();
    say("victim-offset %td", (const char *)victim - __executable_start);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(everything), END_OF_SCENARIOS};

    (void)count;
    return play(arguments, scenarios);
}
