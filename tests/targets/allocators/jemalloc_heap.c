/* Heaps that only jemalloc has. Each scenario prints "LABEL ADDRESS" for the blocks that matter. */
#include "../target.h"

#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/wait.h>

#define COUNT 60
#define MANY 40000

static void *blocks[MANY];

static size_t size_of(int i)
{
    return i % 10 ? 24 * (size_t)(i % 10) : 20000;
}

/* Frees every other block into the cache that `flags` names. */
static void hold_half(int flags)
{
    for (int i = 0; i < COUNT; i++)
        blocks[i] = mallocx(size_of(i / 2), flags);
    for (int i = 0; i < COUNT; i++) {
        say("%s %p", i % 2 ? "freed" : "held", blocks[i]);
        if (i % 2)
            dallocx(blocks[i], flags);
    }
}

static void cached(void)
{
    hold_half(0);
}

static void explicit_cache(void)
{
    unsigned caches[3];
    size_t size = sizeof(*caches);

    for (int i = 0; i < 3; i++)
        REQUIRE(!mallctl("tcache.create", &caches[i], &size, NULL, 0));
    REQUIRE(!mallctl("tcache.destroy", NULL, NULL, &caches[0], size));
    hold_half(MALLOCX_TCACHE(caches[2]));
}

static void flush(void)
{
    REQUIRE(!mallctl("thread.tcache.flush", NULL, NULL, NULL, 0));
}

/* The thread's state still points to the cache's block, which the program then gets. */
static void cache_turned_off(void)
{
    size_t page, size = sizeof(page);
    bool is_enabled = false;

    REQUIRE(!mallctl("arenas.page", &page, &size, NULL, 0));
    say("page %zu", page);
    REQUIRE(!mallctl("thread.tcache.enabled", NULL, NULL, &is_enabled, sizeof(is_enabled)));
    for (int i = 0; i < COUNT; i++)
        say("held %p", mallocx(4 * page, MALLOCX_ALIGN(page)));
}

static void *wait_with_cache(void *barrier)
{
    free(malloc(5000));
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void second_thread(void)
{
    static pthread_barrier_t barrier;
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    REQUIRE(!pthread_create(&thread, NULL, wait_with_cache, &barrier));
    pthread_barrier_wait(&barrier);
}

/* The child plays the scenarios that follow. */
static void forked(void)
{
    if (fork()) {
        wait(NULL);
        _exit(0);
    }
    say("child %d", getpid());
}

static void hooks_in_a_block(void)
{
    extent_hooks_t *standard, *copy = malloc(sizeof(*copy));
    size_t size = sizeof(void *), arena_size = sizeof(unsigned);
    unsigned arena;

    REQUIRE(!mallctl("arena.0.extent_hooks", &standard, &size, NULL, 0));
    *copy = *standard;
    REQUIRE(!mallctl("arenas.create", &arena, &arena_size, &copy, size));
    free(mallocx(100, MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE));
    say("hooks %p", (void *)copy);
}

static void lose(void)
{
    for (int i = 0; i < COUNT; i++)
        say("lost %p", malloc(size_of(i)));
}

static void keep_one_in(int period)
{
    for (int i = 0; i < MANY; i++)
        blocks[i] = memset(malloc(256), 1, 256);
    for (int i = 0; i < MANY; i++)
        if (i % period)
            free(blocks[i]);
}

static void thin_slabs(void)
{
    keep_one_in(8);
}

static void empty_slabs(void)
{
    keep_one_in(MANY);
}

/* More than the slabs of the program's start have free, with pages of any size. */
static void full_caches(void)
{
    for (size_t size = 4096; size <= 32768; size = nallocx(size + 1, 0)) {
        for (int i = 0; i < 16; i++)
            blocks[i] = memset(malloc(size), 1, size);
        for (int i = 0; i < 16; i++)
            free(blocks[i]);
    }
}

int main(int count, char **arguments)
{
    (void)count;
    return play(arguments, (const struct scenario[]){
                               SCENARIO(cached), SCENARIO(explicit_cache), SCENARIO(flush),
                               SCENARIO(cache_turned_off), SCENARIO(second_thread),
                               SCENARIO(forked), SCENARIO(hooks_in_a_block), SCENARIO(lose),
                               SCENARIO(thin_slabs), SCENARIO(empty_slabs), SCENARIO(full_caches),
                               SCENARIO(await_test), END_OF_SCENARIOS});
}
