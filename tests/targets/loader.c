/* Allocates in the copy of libplugin.so that $PLUGIN names, and in itself. */
#include "target.h"

#include <dlfcn.h>

static void *(*entry)(void);

SITE void in_program(void)
{
    REQUIRE(malloc(401));
}

SITE void both(void)
{
    REQUIRE(entry());
    in_program();
}

/* Ends without running the library's destructors, which the test may have cut off. */
SITE void leave(void)
{
    _exit(0);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(both), SCENARIO(leave), END_OF_SCENARIOS};
    void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);

    (void)count;
    REQUIRE(library);
    entry = (__typeof__(entry))dlsym(library, "plugin_entry");
    REQUIRE(entry);
    return play(arguments, scenarios);
}
