/* Work for the formats of other profilers. */
#include "target.h"

#include <dlfcn.h>
#include <stdint.h>
#include <sys/wait.h>
#include <time.h>

#define SPIN_NS 150000000L
#define PER_DUMP 1000

/* jemalloc's, where the program is linked with it. */
int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size)
    __attribute__((weak));

static volatile uint64_t sink;

SITE void keep_small(void)
{
    for (int i = 0; i < 7; i++)
        NOTE(malloc(100), 100);
}

static inline __attribute__((always_inline)) void keep_inlined(void)
{
    NOTE(malloc(3000), 3000);
}

SITE void around_inlined(void)
{
    keep_inlined();
    keep_small();
}

SITE void pass_through(void)
{
    for (int i = 0; i < 11; i++)
        free(forget(NOTE(malloc(50000), 50000)));
}

SITE void heap(void)
{
    around_inlined();
    keep_small();
    pass_through();
}

static long cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

SITE void spin_in_program(void)
{
    for (long end = cpu_ns() + SPIN_NS; cpu_ns() < end;)
        for (int i = 0; i < 100000; i++)
            sink += sink >> 3 ^ 1;
}

SITE void spin_in_kernel(void)
{
    for (long end = cpu_ns() + SPIN_NS; cpu_ns() < end;)
        sink += (uint64_t)getppid();
}

SITE void spin(void)
{
    spin_in_program();
    spin_in_kernel();
}

/* Each library of $PLUGINS, a list with colons, is loaded where the one before it was. */
SITE void plugins(void)
{
    for (char *rest = getenv("PLUGINS"), *path; (path = strsep(&rest, ":"));) {
        void *library = dlopen(path, RTLD_NOW);

        REQUIRE(library);
        void *(*entry)(void) = (__typeof__(entry))dlsym(library, "plugin_entry");
        REQUIRE(entry && entry());
        say("entry at page %lu", (unsigned long)entry / 4096);
        await_test();
        REQUIRE(!dlclose(library));
    }
}

SITE void in_child(void)
{
    REQUIRE(malloc(777));
}

SITE void with_child(void)
{
    int ends[2];
    char byte;

    REQUIRE(!pipe(ends));
    pid_t child = fork();
    if (!child) {
        REQUIRE(read(ends[0], &byte, 1) == 1);
        in_child();
        _exit(0);
    }
    say("child %d", child);
    await_test();
    REQUIRE(write(ends[1], "", 1) == 1 && waitpid(child, NULL, 0) == child);
}

/* Into the file that $DUMP names, if jemalloc's own profiling is on. */
SITE void dump(void)
{
    const char *name = getenv("DUMP");

    REQUIRE(mallctl && name);
    mallctl("prof.dump", NULL, NULL, (void *)&name, sizeof(name));
}

SITE void keep_between_dumps(void)
{
    REQUIRE(malloc(PER_DUMP));
}

SITE void many_dumps(void)
{
    for (int i = 0; i < 500; i++) {
        keep_between_dumps();
        dump();
    }
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(heap), SCENARIO(spin),       SCENARIO(plugins),    SCENARIO(with_child),
        SCENARIO(dump), SCENARIO(many_dumps), SCENARIO(await_test), END_OF_SCENARIOS};

    (void)count;
    return play(arguments, scenarios);
}
