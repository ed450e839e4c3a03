/* Healthy scenarios, whose memory rises for seconds on end but has a bound. */
#include <stdlib.h>

#include "growth.h"

#define ENTRIES_PER_SECOND 1500L
#define SLOTS (12 * ENTRIES_PER_SECOND)

static void *entries[SLOTS];
static long added, dropped;

SITE void *new_entry(void)
{
    size_t size = between(200, 1400);

    return hold(__func__, fill(malloc(size), size));
}

static void add_entries(long now)
{
    for (long n = due(now, ENTRIES_PER_SECOND); n > 0; n--)
        entries[added++ % SLOTS] = new_entry();
}

static void drop_oldest(long count)
{
    for (; count > 0 && dropped < added; count--, dropped++) {
        release("new_entry", entries[dropped % SLOTS]);
        entries[dropped % SLOTS] = NULL;
    }
}

/* A cache that is full after 10 s, and then never changes. */
static void warm(long now)
{
    if (now < 10 * TICKS_PER_SECOND)
        add_entries(now);
}

/* A batch that is flushed every 6 s. */
static void saw(long now)
{
    add_entries(now);
    if (now % (6 * TICKS_PER_SECOND) == 0)
        drop_oldest(SLOTS);
}

/* A queue whose consumer stalls for 4 s, and takes 4 s to catch up. */
static void queue(long now)
{
    add_entries(now);
    if (now / (4 * TICKS_PER_SECOND) % 2)
        drop_oldest(due(now, 2 * ENTRIES_PER_SECOND));
}

/* Entries that expire after 11 s. */
static void ttl(long now)
{
    add_entries(now);
    drop_oldest(added - dropped - 11 * ENTRIES_PER_SECOND);
}

/* A cache that replaces entries at random, and so nears its bound ever more slowly. */
static void lru(long now)
{
    for (long n = due(now, ENTRIES_PER_SECOND); n > 0; n--) {
        void **slot = &entries[between(0, 4 * ENTRIES_PER_SECOND)];

        release("new_entry", *slot);
        *slot = new_entry();
    }
}

const struct scenario bounded_scenarios[] = {
    {.name = "warm", .tick = warm, .threads = 1},   {.name = "saw", .tick = saw, .threads = 1},
    {.name = "queue", .tick = queue, .threads = 1}, {.name = "ttl", .tick = ttl, .threads = 1},
    {.name = "lru", .tick = lru, .threads = 1},     {0},
};
