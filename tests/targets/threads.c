/* 32 threads that allocate at once. Half of them exist before the trace starts. */
#include <pthread.h>

#include "target.h"

#define THREADS 32
#define BLOCKS 500

static pthread_t threads[THREADS];
static pthread_barrier_t barrier;
static struct block handed[THREADS][BLOCKS];

SITE void kept(size_t size)
{
    NOTE(malloc(size), size);
}

SITE void churned(size_t size)
{
    struct block block = NOTE(malloc(size), size);

    free(forget(NOTE(realloc(forget(block), 40 * size), 40 * size)));
}

SITE struct block handed_over(size_t size)
{
    return NOTE(malloc(size), size);
}

SITE void *worker(void *argument)
{
    size_t self = (size_t)argument;

    pthread_barrier_wait(&barrier);
    for (size_t i = 0; i < BLOCKS; i++) {
        kept(self + 1);
        handed[self][i] = handed_over(200);
    }
    pthread_barrier_wait(&barrier);
    /* Frees four in five of a neighbour's blocks, while their addresses are being used again. */
    for (size_t i = 0; i < BLOCKS; i++) {
        if (i % 5)
            free(forget(handed[(self + 1) % THREADS][i]));
        churned(200);
    }
    return NULL;
}

static void start(size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, worker, (void *)i));
}

SITE void crowd(void)
{
    start(THREADS / 2, THREADS);
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(!pthread_join(threads[i], NULL));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(crowd), END_OF_SCENARIOS};

    (void)count;
    /* With few arenas, one thread soon gets the address that another has freed. */
    mallopt(M_ARENA_MAX, 2);
    REQUIRE(!pthread_barrier_init(&barrier, NULL, THREADS));
    start(0, THREADS / 2);
    return play(arguments, scenarios);
}
