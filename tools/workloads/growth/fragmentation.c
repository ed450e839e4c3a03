/* Scenarios in which RSS grows by memory that has been freed. */
#include <malloc.h>
#include <stdlib.h>

#include "growth.h"

#define SMALL_VALUES 160000
#define SMALL_BYTES 312
#define EVICTED_TOGETHER 3
#define GROUPS (SMALL_VALUES / (EVICTED_TOGETHER + 1))

/* ---- A cache with a limit in bytes, whose values become larger. Every fourth of the old values is
 * popular and stays, so the holes between them are too small for the new ones. The old values last
 * for a minute. ---- */

static void *values[SMALL_VALUES];
static long room; /* the bytes by which the cache is below its limit */

SITE void store_value(size_t slot, size_t size)
{
    values[slot] = hold(__func__, fill(malloc(size), size));
    room -= (long)malloc_usable_size(values[slot]);
}

static void fill_values(void)
{
    for (size_t slot = 0; slot < SMALL_VALUES; slot++)
        store_value(slot, SMALL_BYTES);
    room = 0;
}

/* Two groups of small values make way for one large value, or in the twin for as many small ones.
 */
static void replace_values(void)
{
    static size_t group;

    for (int i = 0; i < 2; i++, group = (group + 1) % GROUPS) {
        for (size_t j = 0; j < EVICTED_TOGETHER; j++) {
            size_t slot = group * (EVICTED_TOGETHER + 1) + j;

            room += (long)malloc_usable_size(values[slot]);
            release("store_value", values[slot]);
            values[slot] = NULL;
            if (is_healthy)
                store_value(slot, SMALL_BYTES);
        }
    }
    if (is_healthy)
        return;
    /* The two sizes lie on either side of what was evicted, so the cache keeps to its limit. */
    store_value((group + GROUPS - 1) % GROUPS * (EVICTED_TOGETHER + 1), room > 1920 ? 2048 : 1792);
}

static void drift(long now)
{
    for (long n = due(now, 330); n > 0; n--)
        replace_values();
}

/* ---- Each document is a little larger than the last, and its title is lost just above it. With
 * glibc, the titles keep the holes from merging. jemalloc keeps small blocks apart. ---- */

SITE char *load_document(size_t size)
{
    return fill(malloc(size), size);
}

/* It makes room for the worst case, and then gives back what it did not need. */
SITE void extract_title(size_t document_bytes)
{
    size_t size = between(60, 180);
    char *title = hold(__func__, fill(realloc(malloc(document_bytes + 1), size), size));

    if (is_healthy)
        release(__func__, title);
}

static void pinned(long now)
{
    if (!due(now, 20))
        return;

    size_t size = 30000 + (is_healthy ? between(0, 2000) : (size_t)now);
    char *document = load_document(size);

    extract_title(size);
    free(document);
}

const struct scenario fragmentation_scenarios[] = {
    {.name = "drift", .tick = drift, .threads = 1, .age = 3, .start = fill_values},
    {.name = "pinned", .tick = pinned, .threads = 1, .age = 10},
    {0},
};
