/* A machine in small: many processes that each work a little, and a stream of short-lived ones.
 *
 * usage: crowd RESIDENTS NEWCOMERS_PER_SECOND
 * Prints "ready" once the residents are started. Each uses a thousandth of a core. A newcomer lives
 * for 100 ms and works for 5 of them. All exec, so that each has an address space of its own. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../tests/targets/site.h"

static double seconds(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void sleep_for(double length)
{
    if (length > 0)
        usleep((useconds_t)(length * 1e6));
}

static int by_text(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* Formatting and sorting run through much of libc, so that samples keep finding new stacks. */
SITE void work(double length)
{
    char texts[64][24];
    double until = seconds(CLOCK_THREAD_CPUTIME_ID) + length;

    for (double now; (now = seconds(CLOCK_THREAD_CPUTIME_ID)) < until;) {
        for (int i = 0; i < 64; i++)
            snprintf(texts[i], sizeof(texts[i]), "%g", now * (i * 37 % 64));
        qsort(texts, 64, sizeof(texts[0]), by_text);
    }
}

static void start(const char *role)
{
    pid_t child = fork();

    if (child < 0)
        err(1, "fork");
    if (child == 0) {
        execl("/proc/self/exe", "crowd", role, NULL);
        err(1, "exec");
    }
}

int main(int count, char **arguments)
{
    if (count == 2 && !strcmp(arguments[1], "newcomer")) {
        work(0.005);
        sleep_for(0.095);
        return 0;
    }
    while (count == 2 && !strcmp(arguments[1], "resident")) {
        sleep_for(0.4 + getpid() * 7919 % 200 / 1000.0);
        work(0.0005);
    }

    double rate = count == 3 ? strtod(arguments[2], NULL) : 0;
    if (rate <= 0)
        errx(2, "usage: crowd RESIDENTS NEWCOMERS_PER_SECOND");
    signal(SIGCHLD, SIG_IGN);
    for (long i = strtol(arguments[1], NULL, 10); i > 0; i--)
        start("resident");
    puts("ready");
    fflush(stdout);

    double began = seconds(CLOCK_MONOTONIC);
    for (long born = 1;; born++) {
        start("newcomer");
        sleep_for(began + (double)born / rate - seconds(CLOCK_MONOTONIC));
    }
}
