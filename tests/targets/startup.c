/* Allocates before main, and from libraries the moment that they are loaded. */
#include <dlfcn.h>

#include "target.h"

SITE void before_libraries(void)
{
    NOTE(malloc(1001), 1001);
}

__attribute__((section(".preinit_array"),
               used)) static void (*const first)(void) = before_libraries;

__attribute__((constructor)) SITE void before_main(void)
{
    NOTE(malloc(1002), 1002);
}

/* The library is found beside the program, through its run path. */
SITE void *use_library(const char *name)
{
    void *library = dlopen(name, RTLD_NOW);
    REQUIRE(library);
    void *(*entry)(void) = (void *(*)(void))dlsym(library, "plugin_entry");
    REQUIRE(entry && entry());
    return library;
}

SITE void load(void)
{
    use_library("libplugin.so");
}

/* The second library has the size of the first, so it usually takes its addresses. */
SITE void replace(void)
{
    void *library = use_library("libplugin.so");

    await_test();
    REQUIRE(!dlclose(library));
    use_library("libsuccessor.so");
    await_test();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(load), SCENARIO(replace),
                                                END_OF_SCENARIOS};

    (void)count;
    return play(arguments, scenarios);
}
