/* Heaps whose story over time is known. */
#include <pthread.h>

#include "target.h"

#define MAKER(name)                      \
    SITE struct block name(size_t size)  \
    {                                    \
        return NOTE(malloc(size), size); \
    }

MAKER(base)
MAKER(gone_before)
MAKER(summit)
MAKER(latecomer)
MAKER(fleeting)
MAKER(overtaken)
MAKER(early)
MAKER(late)

/* The heap is highest for the moment between one malloc and the next free. */
SITE void spike(void)
{
    struct block ground = base(1000);

    free(forget(gone_before(50000)));
    struct block lower = summit(30000), upper = summit(30000);
    free(forget(upper));
    free(forget(lower));
    latecomer(20000);
    say("peak %ld", ground.account->alloc.actual + upper.account->alloc.actual);
}

#define CLIMBERS 8
static pthread_barrier_t barrier;

SITE void *climber(void *unused)
{
    struct block block = summit(1 << 20);

    pthread_barrier_wait(&barrier);
    free(forget(block));
    return unused;
}

/* There is a moment when each thread holds its block. */
SITE void shared_spike(void)
{
    pthread_t threads[CLIMBERS];

    REQUIRE(!pthread_barrier_init(&barrier, NULL, CLIMBERS));
    for (int i = 0; i < CLIMBERS; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, climber, NULL));
    for (int i = 0; i < CLIMBERS; i++)
        REQUIRE(!pthread_join(threads[i], NULL));
    say("peak %ld", accounts[0].alloc.actual);
}

/* A `fleeting` block is freed before the next allocation, and an `overtaken` one after it. */
SITE void temporaries(void)
{
    for (int i = 0; i < 100; i++) {
        struct block block = overtaken(70);
        free(forget(fleeting(30)));
        free(forget(block));
    }
}

/* Ten early blocks; a pause; then three late ones, and four of the early ones are freed. */
SITE void two_phases(void)
{
    struct block blocks[10];

    for (int i = 0; i < 10; i++)
        blocks[i] = early(1000);
    await_test();
    for (int i = 0; i < 3; i++)
        late(2000);
    for (int i = 0; i < 4; i++)
        free(forget(blocks[i]));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(spike),      SCENARIO(shared_spike), SCENARIO(temporaries),
        SCENARIO(two_phases), END_OF_SCENARIOS,
    };

    (void)count;
    return play(arguments, scenarios);
}
