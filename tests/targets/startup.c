/* Allocates before main, and from libraries the moment that they are loaded. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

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

static const char *volatile wanted;

SITE void on_signal(int number)
{
    (void)number;
    use_library(wanted);
}

SITE void *load_on_signal_stack(void *name)
{
    static char room[1 << 18];
    stack_t stack = {.ss_sp = room, .ss_size = sizeof(room)};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};

    wanted = name;
    REQUIRE(!sigaltstack(&stack, NULL) && !sigaction(SIGUSR2, &action, NULL));
    REQUIRE(!raise(SIGUSR2));
    return NULL;
}

SITE void load_in_handlers(void)
{
    pthread_t thread;

    load_on_signal_stack("libplugin.so");
    REQUIRE(!pthread_create(&thread, NULL, load_on_signal_stack, "libsuccessor.so"));
    REQUIRE(!pthread_join(thread, NULL));
    await_test();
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
    static const struct scenario scenarios[] = {SCENARIO(load), SCENARIO(load_in_handlers),
                                                SCENARIO(replace), END_OF_SCENARIOS};

    (void)count;
    return play(arguments, scenarios);
}
