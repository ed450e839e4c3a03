/* Scenarios that lose blocks. Their twins free them. */
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "growth.h"

#define THUMBNAILS 40000
#define WORKERS 3
#define QUIET_TRAFFIC 300

static void finish_with(const char *function, void *block)
{
    if (is_healthy)
        release(function, block);
}

/* ---- A small leak beside a full cache, whose entries live for a minute on average. ---- */

static void *thumbnails[THUMBNAILS];

SITE void cache_thumbnail(size_t slot)
{
    size_t size = between(200, 900);

    release(__func__, thumbnails[slot]);
    thumbnails[slot] = hold(__func__, fill(malloc(size), size));
}

SITE void log_slow_query(void)
{
    size_t size = between(280, 360);

    finish_with(__func__, hold(__func__, fill(malloc(size), size)));
}

static void fill_thumbnails(void)
{
    for (size_t slot = 0; slot < THUMBNAILS; slot++)
        cache_thumbnail(slot);
}

static void aged(long now)
{
    for (long n = due(now, 700); n > 0; n--)
        cache_thumbnail(between(0, THUMBNAILS - 1));
    for (long n = due(now, 190); n > 0; n--)
        log_slow_query();
}

/* ---- Two leaks of one size, in the ratio of 3 to 1, from sites that mostly free. ---- */

SITE void decode_frame(bool fails)
{
    void *frame = hold(__func__, fill(malloc(208), 208));

    if (!fails || is_healthy)
        release(__func__, frame);
}

SITE void verify_token(bool fails)
{
    void *token = hold(__func__, fill(malloc(208), 208));

    if (!fails || is_healthy)
        release(__func__, token);
}

static void pair(long now)
{
    for (long n = due(now, 9000); n > 0; n--) {
        decode_frame(between(1, 10) == 1);
        verify_token(between(1, 30) == 1);
    }
}

/* ---- A steady leak in a process that is quiet, then busy for 10 s, and then quiet again. ---- */

SITE void copy_address(void)
{
    finish_with(__func__, hold(__func__, fill(malloc(720), 720)));
}

static void surge(long now)
{
    long second = now / TICKS_PER_SECOND;

    set_traffic(second >= 12 && second < 22 ? USUAL_TRAFFIC : QUIET_TRAFFIC);
    for (long n = due(now, 250); n > 0; n--)
        copy_address();
}

/* ---- An idle master, whose last worker leaks. ---- */

SITE void parse_cookie(void)
{
    size_t size = between(64, 512);

    finish_with(__func__, hold(__func__, fill(malloc(size), size)));
}

/* Only the last worker returns. */
static void fork_workers(void)
{
    set_traffic(USUAL_TRAFFIC / WORKERS);
    for (int worker = 1; worker <= WORKERS; worker++) {
        pid_t child = fork();

        if (child < 0)
            err(1, "fork");
        if (child)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (worker < WORKERS)
            serve_traffic();
        return;
    }
    exit(wait(NULL) < 0);
}

static void prefork(long now)
{
    for (long n = due(now, 1200); n > 0; n--)
        parse_cookie();
}

const struct scenario lost_scenarios[] = {
    {.name = "aged", .tick = aged, .threads = 1, .age = 120, .start = fill_thumbnails},
    {.name = "pair", .tick = pair, .threads = 2, .age = 5},
    {.name = "surge", .tick = surge, .threads = 1},
    {.name = "prefork", .tick = prefork, .threads = 1, .age = 10, .start = fork_workers},
    {0},
};
