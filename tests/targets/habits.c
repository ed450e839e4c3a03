/* Ways to hold memory that are easy to judge wrongly. Each goes on until the process is killed. */
#include "target.h"

#define SLOTS 500
#define WORDS 16
#define BATCH 2000

static void *volatile sink;

SITE void *session(long number)
{
    long *block = malloc(2000);

    REQUIRE(block);
    memset(block, 0, 2000);
    for (int i = 0; i < WORDS; i++)
        block[i] = number * WORDS + i;
    return block;
}

/* One site: three blocks in four live for a random while, and the fourth for ever. */
SITE void forgetful(void)
{
    static void *slots[SLOTS];

    for (unsigned long number = 0, slot = 0;; number++) {
        sink = session((long)number);
        slot = slot * 6364136223846793005UL + 1;
        if (number % 4) {
            free(slots[(slot >> 33) % SLOTS]);
            slots[(slot >> 33) % SLOTS] = sink;
        }
        usleep(1000);
    }
}

SITE void appending(void)
{
    for (size_t size = 4096;; size += 4096) {
        sink = realloc(sink, size);
        usleep(10000);
    }
}

SITE void *batch_item(void)
{
    return memset(malloc(5000), 1, 5000);
}

/* Quiet while it fills a batch; then busy, and frees the batch between windows. */
SITE void batch(void)
{
    static void *items[BATCH];

    for (int i = 0; i < BATCH; i++)
        items[i] = batch_item();
    sink = malloc(9000); /* keeps the heap's end from being trimmed */
    await_test();
    for (int i = 0; i < 200000; i++)
        free(sink = malloc(32));
    for (int i = 0; i < BATCH; i++)
        free(items[i]);
    say("freed");
    for (;;)
        free(sink = malloc(32));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(forgetful),
        SCENARIO(appending),
        SCENARIO(batch),
        END_OF_SCENARIOS,
    };

    (void)count;
    return play(arguments, scenarios);
}
