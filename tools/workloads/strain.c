/* Strains the budget by forking, by running in real time or by having many mappings, and measures
 * itself by its own CPU clock. It answers each line of "COMMAND NUMBER" with one of two numbers. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORKER_PAIRS 20000
/* A child traps on the probes that watch the heap grow, too. */
#define MAPPED_BLOCK (1 << 20)
#define STEP_PAIRS 500
/* A trap takes a microsecond, and an untraced pair a fiftieth of that. */
#define SLOW_STEP_SECONDS (STEP_PAIRS * 0.4e-6)

static double seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void churn(int pairs)
{
    while (pairs--)
        free(malloc(64));
}

/* Gives the child's CPU time. */
static double run_child(int pairs)
{
    struct rusage use;
    pid_t child = fork();

    if (!child) {
        churn(pairs);
        free(malloc(MAPPED_BLOCK));
        _exit(0);
    }
    if (wait4(child, NULL, 0, &use) != child)
        exit(1);
    return (double)(use.ru_utime.tv_sec + use.ru_stime.tv_sec) +
           (double)(use.ru_utime.tv_usec + use.ru_stime.tv_usec) / 1e6;
}

/* Answers with a worker's mean CPU time, and their number. */
static void run_workers(double seconds)
{
    double end = seconds_on(CLOCK_MONOTONIC) + seconds, used = 0;
    int workers = 0;

    do {
        used += run_child(WORKER_PAIRS);
        workers++;
    } while (seconds_on(CLOCK_MONOTONIC) < end);
    printf("%.9f %d\n", used / workers, workers);
}

/* Answers with the share of its CPU time in which it was slow, and the longest such spell. */
static void spin(double seconds)
{
    double end = seconds_on(CLOCK_MONOTONIC) + seconds, slow = 0, spell = 0, longest = 0;
    double began = seconds_on(CLOCK_THREAD_CPUTIME_ID), then = began;

    while (seconds_on(CLOCK_MONOTONIC) < end) {
        churn(STEP_PAIRS);

        double now = seconds_on(CLOCK_THREAD_CPUTIME_ID), step = now - then;
        spell = step > SLOW_STEP_SECONDS ? spell + step : 0;
        slow += step > SLOW_STEP_SECONDS ? step : 0;
        longest = spell > longest ? spell : longest;
        then = now;
    }
    printf("%.6f %.6f\n", slow / (then - began), longest);
}

static _Atomic long forks;

static void *fork_for_ever(void *unused)
{
    for (;; forks++)
        run_child(50);
    return unused;
}

static int set_up(const char *command, double number)
{
    pthread_t thread;
    int failed = 0;

    if (strcmp(command, "real-time") == 0)
        return sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){(int)number});
    if (strcmp(command, "keep-forking") == 0)
        return pthread_create(&thread, NULL, fork_for_ever, NULL);
    for (int i = 0; i < (int)number; i++)
        failed |= mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                       0) == MAP_FAILED;
    return failed || strcmp(command, "map") != 0;
}

int main(void)
{
    char line[64];

    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    while (fgets(line, sizeof(line), stdin)) {
        char *space = line + strcspn(line, " ");
        double number = strtod(space, NULL);

        *space = '\0';
        if (strcmp(line, "workers") == 0)
            run_workers(number);
        else if (strcmp(line, "spin") == 0)
            spin(number);
        else if (strcmp(line, "count-forks") == 0)
            printf("%ld %.6f\n", (long)forks, seconds_on(CLOCK_MONOTONIC));
        else if (set_up(line, number) == 0)
            puts("0 0");
        else
            return 1;
    }
    return 0;
}
