/* Calls jemalloc's control functions, so only its -jemalloc build has scenarios that work. */
#include "target.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define THREADS 8
#define STACKS 2500
#define STACK_BITS 12

__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *value,
                                  size_t size);
__attribute__((weak)) int mallctlnametomib(const char *name, size_t *mib, size_t *length);
__attribute__((weak)) int mallctlbymib(const size_t *mib, size_t length, void *old,
                                       size_t *old_size, void *value, size_t size);

static int by_mib(const char *name, void *old, size_t *old_size, void *value, size_t size)
{
    size_t mib[8], length = 8;

    REQUIRE(!mallctlnametomib(name, mib, &length));
    return mallctlbymib(mib, length, old, old_size, value, size);
}

/* jemalloc's own profiling is off. */
SITE void dump(const char *file)
{
    REQUIRE(mallctl("prof.dump", NULL, NULL, file ? &file : NULL, file ? sizeof(file) : 0) ==
            ENOENT);
}

SITE void *keep(size_t size)
{
    void *block = malloc(size);

    REQUIRE(block);
    return block;
}

static void events_with_dumps(int dumps)
{
    for (int event = 1; event <= 10 * dumps; event++) {
        keep(1000);
        free(keep(77));
        if (event % 10 == 0)
            dump(NULL);
    }
}

SITE void steady(void)
{
    events_with_dumps(500);
}

SITE void burst(void)
{
    events_with_dumps(1);
    await_test();
    events_with_dumps(2499);
    await_test();
}

SITE void labelled(void)
{
    const char *file = "by-mib";

    keep(1);
    dump(getenv("DUMP_FILE"));
    keep(20);
    by_mib("prof.dump", NULL, NULL, &file, sizeof(file));
    keep(300);
    dump("</script>\033[2J\xff");
    await_test();
}

SITE void tune(void)
{
    ssize_t decay = 1000;

    REQUIRE(!mallctl("arena.4096.purge", NULL, NULL, NULL, 0));
    REQUIRE(!by_mib("arena.0.dirty_decay_ms", NULL, NULL, &decay, sizeof(decay)));
    REQUIRE(mallctl("no.such.name", NULL, NULL, NULL, 0) == ENOENT);
}

SITE void poll_statistics(void)
{
    for (size_t i = 0; i < 2000; i++) {
        size_t value, size = sizeof(value);

        REQUIRE(!mallctl("epoch", NULL, NULL, &i, sizeof(i)));
        REQUIRE(!mallctl("stats.allocated", &value, &size, NULL, 0));
        REQUIRE(!by_mib("arenas.page", &value, &size, NULL, 0));
    }
}

static void set_active(bool active)
{
    mallctl("prof.active", NULL, NULL, &active, sizeof(active));
}

SITE void steer(void)
{
    void *old = keep(1);

    keep(20);
    mallctl("prof.reset", NULL, NULL, NULL, 0);
    free(old);

    void *freed_in_pause = keep(300);

    keep(4000);
    set_active(false);
    keep(50000);
    free(freed_in_pause);
    set_active(true);
    keep(600000);
}

SITE void activate(void)
{
    keep(1);
    set_active(true);
    keep(20);
    set_active(true);
}

static volatile bool resetting = true;

SITE void *resize(void *unused)
{
    void *block = NULL;

    for (size_t i = 0; resetting; i++)
        REQUIRE(block = realloc(block, i % 2 ? 1000 : 100000));
    free(block);
    return unused;
}

/* Most of these resets fall into a realloc of some thread. */
SITE void reset_amid_reallocs(void)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, resize, NULL));
    for (int i = 0; i < 10; i++) {
        usleep(1000);
        mallctl("prof.reset", NULL, NULL, NULL, 0);
    }
    resetting = false;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

SITE void poll_flat_out(void)
{
    uint64_t allocated;
    size_t size = sizeof(allocated);

    for (int i = 0; i < 1000000; i++)
        mallctl("thread.allocated", &allocated, &size, NULL, 0);
    keep(300);
}

/* Each number takes its own way through `left` and `right`. */
SITE void *left(unsigned number, int bits);
SITE void *right(unsigned number, int bits);

static inline __attribute__((always_inline)) void *descend(unsigned number, int bits)
{
    return bits ? (number & 1 ? left : right)(number >> 1, bits - 1) : keep(100);
}

SITE void *left(unsigned number, int bits)
{
    return descend(number, bits);
}

SITE void *right(unsigned number, int bits)
{
    return descend(number, bits);
}

static pthread_barrier_t barrier;

/* In each of two rounds, a block from every stack replaces the one before. */
SITE void *replace_blocks(void *unused)
{
    void *blocks[STACKS] = {0};

    for (volatile int round = 0; round < 2; round++) {
        pthread_barrier_wait(&barrier);
        for (unsigned number = 0; number < STACKS; number++) {
            void *block = left(number, STACK_BITS);

            free(blocks[number]);
            blocks[number] = block;
            if (number % 10 == 9 || (round && number % 50 == 0))
                dump(NULL);
        }
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

SITE void crowd(void)
{
    pthread_t threads[THREADS];

    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, replace_blocks, NULL));
    for (int round = 0; round < 2; round++) {
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        await_test();
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(steady),        SCENARIO(burst),           SCENARIO(labelled),
        SCENARIO(tune),          SCENARIO(poll_statistics), SCENARIO(steer),
        SCENARIO(crowd),         SCENARIO(activate),        SCENARIO(reset_amid_reallocs),
        SCENARIO(poll_flat_out), END_OF_SCENARIOS};

    (void)count;
    return play(arguments, scenarios);
}
