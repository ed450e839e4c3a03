/* What the traced programs share: the dialogue with the test, and a ledger of their own blocks.
 * Nothing here allocates, so a program's heap holds only what its scenario put there.
 *
 * A program says "waiting" and reads a byte before its scenario and at each `await_test`. At the
 * end it prints its ledger, says "done" and exits when its input is closed. */
#ifndef TESTS_TARGET_H
#define TESTS_TARGET_H

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "site.h"

#define REQUIRE(condition) require(!!(condition), #condition)

static inline void require(int holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "target: not true: %s\n", condition);
    _exit(70);
}

// NOLINTNEXTLINE(cert-dcl50-cpp): the header is C too.
__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...)
{
    char line[256];
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(line, sizeof(line) - 1, format, arguments);
    va_end(arguments);
    REQUIRE(length >= 0 && (size_t)length < sizeof(line) - 1);
    line[length++] = '\n';
    REQUIRE(write(STDOUT_FILENO, line, length) == length);
}

static inline void await_test(void)
{
    char byte;

    say("waiting");
    REQUIRE(read(STDIN_FILENO, &byte, 1) == 1);
}

/* ---- The ledger ---- */

struct tally {
    long count, requested, actual;
};

/* What one function has allocated, and how much of that is live. */
struct account {
    const char *site;
    struct tally alloc, live;
};

struct block {
    void *address;
    size_t size;
    struct account *account;
};

#define MAX_ACCOUNTS 64
static struct account accounts[MAX_ACCOUNTS];

static inline struct account *account_of(const char *site)
{
    for (struct account *account = accounts;; account++) {
        REQUIRE(account < accounts + MAX_ACCOUNTS);
        const char *owner = __sync_val_compare_and_swap(&account->site, NULL, site);
        if (!owner || owner == site)
            return account;
    }
}

static inline void tally_add(struct tally *tally, struct block block, long sign)
{
    __sync_fetch_and_add(&tally->count, sign);
    __sync_fetch_and_add(&tally->requested, sign * (long)block.size);
    __sync_fetch_and_add(&tally->actual, sign * (long)malloc_usable_size(block.address));
}

static inline struct block note(const char *site, void *address, size_t size)
{
    struct block block = {address, size, account_of(site)};

    REQUIRE(address);
    tally_add(&block.account->alloc, block, 1);
    tally_add(&block.account->live, block, 1);
    return block;
}

/* Enters a new block in the account of the function that this stands in. */
#define NOTE(address, size) note(__func__, address, size)

/* Takes a block off the live figures, and gives its address to be freed. */
static inline void *forget(struct block block)
{
    tally_add(&block.account->live, block, -1);
    return block.address;
}

static inline void say_tally(const char *site, const char *view, struct tally tally)
{
    say("ledger %s %s count %ld", site, view, tally.count);
    say("ledger %s %s requested %ld", site, view, tally.requested);
    say("ledger %s %s actual %ld", site, view, tally.actual);
}

/* ---- Scenarios ---- */

struct scenario {
    const char *name;
    void (*run)(void);
};

/* `scenarios` ends with an empty one. */
static inline const struct scenario *scenario_named(const struct scenario *scenarios,
                                                    const char *name)
{
    while (scenarios->name && strcmp(scenarios->name, name))
        scenarios++;
    REQUIRE(scenarios->run);
    return scenarios;
}

/* Runs the scenarios that the arguments name. */
SITE __attribute__((unused)) int play(char **arguments, const struct scenario *scenarios)
{
    char byte;

    await_test();
    while (*++arguments)
        scenario_named(scenarios, *arguments)->run();
    for (int i = 0; i < MAX_ACCOUNTS && accounts[i].site; i++) {
        say_tally(accounts[i].site, "alloc", accounts[i].alloc);
        say_tally(accounts[i].site, "live", accounts[i].live);
    }
    say("done");
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    return 0;
}

// clang-format off
#define SCENARIO(function) {#function, function}
#define END_OF_SCENARIOS {NULL, NULL}
// clang-format on

#endif
