/* Grows in the way that its argument names, beside innocent blocks of the same size, until it is
 * killed. Each round takes at least a millisecond. */
#include "target.h"

#include <stdint.h>
#include <sys/mman.h>

#define WORDS 24
#define BYTES (WORDS * sizeof(uint64_t))
#define MOST 200000
#define QUEUED 100
#define SLAB_BLOCKS 1024
#define QUIET_ENTRIES 200
#define CALLS_PER_RARE_LEAK 500000

static uint64_t *table[MOST], *queue[QUEUED], counter;
static size_t entries;
static void *volatile sink;
static void *free_list;
static int maps_slabs;

static uint64_t *filled(uint64_t *block)
{
    REQUIRE(block);
    for (int i = 0; i < WORDS; i++)
        block[i] = ++counter * 0x9e3779b97f4a7c15ULL;
    return block;
}

SITE void add_entry(void)
{
    REQUIRE(entries < MOST);
    table[entries++] = filled(malloc(BYTES));
}

/* The next entry takes the address that this frees. */
SITE void pass_through_queue(void)
{
    static size_t next;
    uint64_t *old = queue[next % QUEUED];

    queue[next++ % QUEUED] = filled(malloc(BYTES));
    free(old);
}

SITE void churn(int calls)
{
    for (int i = 0; i < calls; i++)
        free(sink = malloc(32));
    sink = NULL;
}

/* Every word but the second changes in each of the latest entries. */
static void written(void)
{
    pass_through_queue();
    add_entry();
    for (size_t i = entries > 500 ? entries - 500 : 0; i < entries; i += 7)
        for (int word = 0; word < WORDS; word++)
            table[i][word] += word != 1;
}

OWN_FRAME void pool_put(void *block)
{
    *(void **)block = free_list;
    free_list = block;
}

OWN_FRAME void *pool_get(size_t size)
{
    size_t bytes = SLAB_BLOCKS * size;
    char *slab = free_list ? NULL
                 : maps_slabs
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : malloc(bytes);

    for (size_t offset = 0; slab && offset < bytes; offset += size) {
        *(void **)(slab + offset) = free_list;
        free_list = slab + offset;
    }

    void *block = free_list;
    if (!block)
        abort();
    free_list = *(void **)block;
    return block;
}

/* It takes the most at a time, so it is the one that finds the pool empty. */
SITE void borrow_from_pool(void)
{
    void *first = filled(pool_get(BYTES)), *second = filled(pool_get(BYTES));

    pool_put(first);
    pool_put(second);
}

SITE void keep_from_pool(void)
{
    sink = filled(pool_get(BYTES));
}

static void pool(void)
{
    for (int i = 0; i < 10; i++) {
        borrow_from_pool();
        keep_from_pool();
    }
}

SITE void lose_rarely(void)
{
    sink = filled(calloc(1, BYTES));
    sink = NULL;
}

static void rare(void)
{
    churn(CALLS_PER_RARE_LEAK);
    lose_rarely();
}

/* It stops growing, and turns busy when the test says so. */
static void turning(void)
{
    if (entries == QUIET_ENTRIES) {
        churn(1000);
        return;
    }
    add_entry();
    if (entries == QUIET_ENTRIES)
        await_test();
}

int main(int count, char **arguments)
{
    const char *way = count > 1 ? arguments[1] : "";
    void (*round)(void) = !strcmp(way, "written")   ? written
                          : !strcmp(way, "rare")    ? rare
                          : !strcmp(way, "turning") ? turning
                                                    : pool;

    maps_slabs = !strcmp(way, "mapped-pool");
    /* Only a process with a heap gets whole scans. */
    queue[0] = filled(malloc(BYTES));
    await_test();
    for (int i = 0; i < MOST; i++) {
        round();
        usleep(1000);
    }
    return 0;
}
