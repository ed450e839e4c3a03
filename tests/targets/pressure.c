/* Programs that press on the budget in ways other than their own calls. */
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "lives.h"

#define IDLE_MAPPINGS 50000
/* Far more than any budget allows, and few enough to end a test that fails. */
#define MOST_TRAPPING_PAIRS 3000000

ALLOCATING_SITE(kept, 100)

SITE void churn(int pairs)
{
    while (pairs--)
        free(malloc(64));
}

SITE void steady(void)
{
    repeat(kept);
}

/* Never sleeps, so nothing of a lower priority gets its CPU. */
SITE void outrun_probes(void)
{
    REQUIRE(has_breakpoints());
    for (int pairs = 0; has_breakpoints(); pairs += 100) {
        REQUIRE(pairs < MOST_TRAPPING_PAIRS);
        churn(100);
    }
}

SITE void outrun_in_real_time(void)
{
    REQUIRE(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 50}));
    outrun_probes();
    REQUIRE(!sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}));
}

SITE void outrun_in_a_child(void)
{
    pid_t child = fork();

    if (!child) {
        outrun_probes();
        _exit(0);
    }
    reap(child);
}

/* The child is gone at once, as a daemon's is. The pipe ends with the grandchild. */
SITE void outrun_in_a_grandchild(void)
{
    int ends[2];

    REQUIRE(!pipe(ends));

    pid_t child = fork();
    if (!child && !fork()) {
        outrun_probes();
        REQUIRE(write(ends[1], "", 1) == 1);
    }
    if (!child)
        _exit(0);
    reap(child);
    REQUIRE(!close(ends[1]) && read(ends[0], &(char){0}, 1) == 1);
}

/* The test stops memtrace in between. A window that ends first is waited out. */
SITE void await_window(void)
{
    while (!has_breakpoints())
        usleep(200);
    await_test();
}

SITE void outrun_if_probed(void)
{
    if (has_breakpoints())
        outrun_probes();
    else
        say("missed the window");
}

SITE void pause_here(void)
{
    await_test();
}

static void fork_worker(int pairs)
{
    pid_t child = fork();

    if (!child) {
        churn(pairs);
        /* These trap on the probes that watch the heap grow. */
        for (size_t size = 1 << 20; size < 8 << 20; size *= 2)
            free(malloc(size));
        _exit(0);
    }
    reap(child);
}

SITE void fork_busy_workers(void)
{
    say("waiting");
    while (!test_has_spoken(0))
        fork_worker(2000);
    REQUIRE(read(STDIN_FILENO, &(char){0}, 1) == 1);
}

static void *fork_for_ever(void *unused)
{
    for (;;)
        fork_worker(10);
    return unused;
}

SITE void start_forking(void)
{
    pthread_t thread;

    REQUIRE(!pthread_create(&thread, NULL, fork_for_ever, NULL));
}

SITE void map_many(void)
{
    for (int i = 0; i < IDLE_MAPPINGS; i++)
        REQUIRE(mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                     0) != MAP_FAILED);
}

SITE void keep_large(void)
{
    static void *volatile block;

    REQUIRE((block = malloc(1 << 20)));
    memset(block, 0x5a, 1 << 20);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(steady),
        SCENARIO(outrun_probes),
        SCENARIO(outrun_in_real_time),
        SCENARIO(outrun_in_a_child),
        SCENARIO(outrun_in_a_grandchild),
        SCENARIO(await_window),
        SCENARIO(outrun_if_probed),
        SCENARIO(pause_here),
        SCENARIO(fork_busy_workers),
        SCENARIO(start_forking),
        SCENARIO(map_many),
        SCENARIO(keep_large),
        END_OF_SCENARIOS,
    };

    (void)count;
    remember_code();
    return play(arguments, scenarios);
}
