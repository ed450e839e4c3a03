/* Work that suits both exact and windowed tracing: it goes on until the test has seen it. */
#ifndef TESTS_LIVES_H
#define TESTS_LIVES_H

#include <poll.h>
#include <stdbool.h>
#include <sys/wait.h>

#include "target.h"

#define ALLOCATING_SITE(name, size)                           \
    SITE void name(void)                                      \
    {                                                         \
        memset(NOTE(malloc(size), size).address, 0x5a, size); \
    }

static inline bool test_has_spoken(int patience_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, patience_ms) > 0;
}

/* As `await_test`, but calls `site` meanwhile. */
SITE void repeat(void (*site)(void))
{
    char byte;

    say("waiting");
    do
        site();
    while (!test_has_spoken(2));
    REQUIRE(read(STDIN_FILENO, &byte, 1) == 1);
}

/* For a process that does not return to `play`. */
static inline void close_ledger(void)
{
    for (int i = 0; i < MAX_ACCOUNTS && accounts[i].site; i++) {
        say_tally(accounts[i].site, "alloc", accounts[i].alloc);
        say_tally(accounts[i].site, "live", accounts[i].live);
    }
    memset(accounts, 0, sizeof(accounts));
}

static inline void reap(pid_t child)
{
    int status;

    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* ---- The allocator's code, as this process sees it ---- */

#define CODE_BYTES 64
static char first_code[2][CODE_BYTES];

static inline void remember_code(void)
{
    memcpy(first_code[0], (void *)malloc, CODE_BYTES);
    memcpy(first_code[1], (void *)free, CODE_BYTES);
}

static inline bool has_breakpoints(void)
{
    return memcmp(first_code[0], (void *)malloc, CODE_BYTES) != 0 ||
           memcmp(first_code[1], (void *)free, CODE_BYTES) != 0;
}

/* Calls `site` meanwhile, since some kinds of probe leave a process only when it hits them. */
static inline void await_no_breakpoints(void (*site)(void))
{
    for (int tries = 0; has_breakpoints(); tries++) {
        REQUIRE(tries < 3000);
        site();
        usleep(10000);
    }
}

#endif
