/* Spends CPU time, sleeps, touches pages and maps memory, and says how much by its own clocks. */
#include "target.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#define MS 1000000L
#define PAGE ((long)getpagesize())

static long now(clockid_t clock)
{
    struct timespec time;

    REQUIRE(!clock_gettime(clock, &time));
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static long used(void)
{
    struct rusage usage;

    REQUIRE(!getrusage(RUSAGE_SELF, &usage));
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 * MS +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

/* Repeats `step` for this much of the thread's CPU time, and gives the time that it really took. */
static inline __attribute__((always_inline)) long spend(long ns, void (*step)(void))
{
    long began = now(CLOCK_THREAD_CPUTIME_ID), spent;

    while ((spent = now(CLOCK_THREAD_CPUTIME_ID) - began) < ns)
        step();
    return spent;
}

SITE void compute(void)
{
    for (volatile int i = 0; i < 50000; i++)
        continue;
}

static pthread_t start(void *(*run)(void *))
{
    pthread_t thread;

    REQUIRE(!pthread_create(&thread, NULL, run, NULL));
    return thread;
}

/* ---- CPU ---- */

SITE long heavy(void)
{
    return spend(75 * MS, compute);
}

SITE long light(void)
{
    return spend(25 * MS, compute);
}

SITE void split(void)
{
    long before = used(), in_heavy = 0, in_light = 0;

    for (int i = 0; i < 12; i++) {
        in_heavy += heavy();
        in_light += light();
    }
    say("heavy %ld light %ld rusage %ld", in_heavy, in_light, used() - before);
}

SITE void *echo(void *pipes)
{
    const int *ends = pipes;
    char byte;

    while (read(ends[0], &byte, 1) == 1)
        REQUIRE(write(ends[3], &byte, 1) == 1);
    return NULL;
}

/* Two threads take turns until the test closes the input. */
SITE void rally(void)
{
    int ends[4];
    pthread_t thread;
    char byte = 0;
    long before = used();

    REQUIRE(!pipe(ends) && !pipe(ends + 2) && !pthread_create(&thread, NULL, echo, ends));
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0) {
        REQUIRE(write(ends[1], &byte, 1) == 1 && read(ends[2], &byte, 1) == 1);
        compute();
    }
    close(ends[1]);
    pthread_join(thread, NULL);
    say("rusage %ld", used() - before);
}

SITE void *first_worker(void *unused)
{
    pthread_setname_np(pthread_self(), "first");
    say("first-tid %d first-time %ld", gettid(), spend(300 * MS, compute));
    return unused;
}

SITE void *second_worker(void *unused)
{
    pthread_setname_np(pthread_self(), "second");
    say("second-time %ld", spend(200 * MS, compute));
    return unused;
}

SITE void workers(void)
{
    pthread_t first = start(first_worker), second = start(second_worker);

    REQUIRE(!pthread_join(first, NULL) && !pthread_join(second, NULL));
}

SITE void read_zeroes(void)
{
    static char buffer[1 << 20];
    int file = open("/dev/zero", O_RDONLY);

    REQUIRE(read(file, buffer, sizeof(buffer)) > 0 && !close(file));
}

SITE void in_kernel(void)
{
    spend(300 * MS, read_zeroes);
}

SITE void churn(void)
{
    for (int i = 0; i < 200; i++)
        free(malloc(100));
}

SITE void in_malloc(void)
{
    say("time %ld", spend(500 * MS, churn));
}

SITE void briefly(void)
{
    say("time %ld", spend(100 * MS, compute));
}

SITE void at_length(void)
{
    say("time %ld", spend(600 * MS, compute));
}

/* ---- Wall-clock time ---- */

SITE void work(void)
{
    spend(20 * MS, compute);
}

SITE void nap(long ns)
{
    REQUIRE(!nanosleep(&(struct timespec){ns / (1000 * MS), ns % (1000 * MS)}, NULL));
}

/* Waiting for a CPU is part of the work's time, so the naps follow what the work really took. */
SITE void doze(void)
{
    long working = 0, napping = 0;

    for (int i = 0; i < 20; i++) {
        long began = now(CLOCK_MONOTONIC);
        work();
        long middle = now(CLOCK_MONOTONIC);
        working += middle - began;
        nap(working * 3 / 2 > napping ? working * 3 / 2 - napping : 0);
        napping += now(CLOCK_MONOTONIC) - middle;
    }
    say("working %ld napping %ld", working, napping);
}

static volatile pid_t sleeper;

SITE void *sleep_throughout(void *unused)
{
    sleeper = gettid();
    pause();
    return unused;
}

SITE void start_sleeper(void)
{
    char path[64], status[256] = "";

    start(sleep_throughout);
    while (!strstr(status, ") S ")) {
        nap(MS);
        snprintf(path, sizeof(path), "/proc/self/task/%d/stat", sleeper);
        int file = open(path, O_RDONLY);
        if (file >= 0)
            REQUIRE(read(file, status, sizeof(status) - 1) > 0 && !close(file));
    }
    await_test();
}

/* ---- Memory ---- */

static inline __attribute__((always_inline)) char *map(void *where, long pages)
{
    char *memory = mmap(where, pages * PAGE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);

    REQUIRE(memory != MAP_FAILED);
    return memory;
}

SITE void touch(volatile char *memory, long pages)
{
    for (long i = 0; i < pages; i++)
        memory[i * PAGE] = 1;
}

SITE void touch_first(char *memory)
{
    touch(memory, 6000);
}

SITE void touch_again(char *memory)
{
    touch(memory, 8000);
}

SITE void faults(void)
{
    char *memory = map(NULL, 10000);

    /* Fails only where there are no huge pages anyway. */
    madvise(memory, 10000 * PAGE, MADV_NOHUGEPAGE);
    touch_first(memory);
    touch_again(memory);
}

SITE void late_faults(void)
{
    briefly();
    await_test();
    faults();
}

SITE void with_a_hole(void)
{
    char *memory = map(NULL, 100);

    REQUIRE(!munmap(memory + 20 * PAGE, 30 * PAGE) && !munmap(memory + 95 * PAGE, 5 * PAGE));
    /* Most of this is gone already. */
    REQUIRE(!munmap(memory + 15 * PAGE, 35 * PAGE));
}

SITE void grown(void)
{
    char *memory = map(NULL, 11);

    /* The last page stays, and makes the others move. */
    REQUIRE(mremap(memory, 10 * PAGE, 300 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
}

SITE void shrunk(void)
{
    REQUIRE(mremap(map(NULL, 50), 50 * PAGE, 7 * PAGE, 0) != MAP_FAILED);
}

SITE void cover(char *memory)
{
    map(memory + 10 * PAGE, 8);
}

SITE void covered(void)
{
    cover(map(NULL, 40));
}

SITE void returned(void)
{
    REQUIRE(!munmap(map(NULL, 500), 500 * PAGE));
}

SITE void not_anonymous(void)
{
    int file = open("/proc/self/exe", O_RDONLY);

    REQUIRE(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0) != MAP_FAILED && !close(file));
}

SITE void through_malloc(void)
{
    NOTE(malloc(64 << 20), 64 << 20);
}

SITE void mappings(void)
{
    with_a_hole();
    grown();
    shrunk();
    covered();
    returned();
    not_anonymous();
    through_malloc();
}

/* ---- Two phases, with intervals between them ---- */

SITE void early(void)
{
    NOTE(malloc(1000), 1000);
    spend(50 * MS, compute);
}

SITE void late(void)
{
    NOTE(malloc(3000), 3000);
    spend(50 * MS, compute);
}

SITE void phases(void)
{
    early();
    await_test();
    late();
    await_test();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(split),       SCENARIO(workers),   SCENARIO(in_kernel),     SCENARIO(in_malloc),
        SCENARIO(briefly),     SCENARIO(doze),      SCENARIO(start_sleeper), SCENARIO(faults),
        SCENARIO(late_faults), SCENARIO(at_length), SCENARIO(phases),        SCENARIO(mappings),
        SCENARIO(rally),       END_OF_SCENARIOS,
    };

    (void)count;
    return play(arguments, scenarios);
}
