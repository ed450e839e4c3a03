/* What the scanned programs share. They tell the test the addresses of the blocks that it asks
 * about, as text, which keeps no block alive. */
#ifndef TESTS_MARKS_H
#define TESTS_MARKS_H

#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "target.h"

#define PAGE ((size_t)getpagesize())
#define MIB (1UL << 20)
#define CONTROL_BYTES 88

#if __has_attribute(zero_call_used_regs)
#define CLEARS_REGISTERS __attribute__((zero_call_used_regs("all")))
#else
#define CLEARS_REGISTERS
#endif

/* Gives a block of zeroes. The name of one that the program is going to lose starts with "lost". */
static inline void *marked(const char *name, size_t size)
{
    void *block = malloc(size);

    if (!block)
        abort();
    memset(block, 0, malloc_usable_size(block));
    say("block %s %lx %zu %zu", name, (unsigned long)block, size, malloc_usable_size(block));
    return block;
}

/* Removes what earlier calls left in registers and below the caller's frame. */
SITE CLEARS_REGISTERS __attribute__((unused)) void scrub(void)
{
    volatile uintptr_t words[2048];

    for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
        words[i] = 0;
}

/* A scan that finds these has looked, so its silence on other blocks means something. */
SITE __attribute__((unused)) void lose_controls(void)
{
    for (int i = 0; i < 100; i++)
        marked("lost_control", CONTROL_BYTES);
}

static inline void *map_memory(size_t size, int flags, int file)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);

    REQUIRE(start != MAP_FAILED);
    return start;
}

static inline void *map_private(size_t size)
{
    return map_memory(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    REQUIRE(!pthread_create(&thread, NULL, run, argument));
    return thread;
}

/* Runs the scenarios that the arguments name, and leaves no pointer of theirs on the stack. */
static inline void run_named(char **arguments, const struct scenario *scenarios)
{
    while (*++arguments) {
        scenario_named(scenarios, *arguments)->run();
        scrub();
    }
}

#endif
