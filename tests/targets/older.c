/* Has lost and kept blocks before anything traces it, and goes on in the same way until it is
 * killed. With "busy", it also allocates too fast to be traced exactly. */
#include "target.h"

#include <stdint.h>

#define OLDER 2000
#define MOST 60000

struct entry {
    struct entry *next;
    long fields[12];
};

static struct entry *volatile kept_entries;
static void *volatile sink;

static void *filled(void *block, size_t size)
{
    REQUIRE(block);
    return memset(block, 'x', size);
}

SITE void lose_request(void)
{
    sink = filled(malloc(200), 200);
    sink = NULL;
}

SITE void keep_entry(void)
{
    struct entry *entry = filled(malloc(sizeof(*entry)), sizeof(*entry));

    entry->next = kept_entries;
    kept_entries = entry;
}

/* Nothing but their stacks tells the blocks of these two apart. */
SITE void lose_twin_one(void)
{
    sink = filled(malloc(424), 424);
    sink = NULL;
}

SITE void lose_twin_two(void)
{
    sink = filled(malloc(424), 424);
    sink = (void *)1;
}

SITE void serve(void)
{
    lose_request();
    keep_entry();
    lose_twin_one();
    lose_twin_two();
}

int main(int count, char **arguments)
{
    int is_busy = count > 1 && !strcmp(arguments[1], "busy");

    for (int i = 0; i < OLDER; i++)
        serve();
    await_test();
    for (int i = 0; i < MOST; i++) {
        serve();
        for (int j = 0; is_busy && j < 20; j++)
            free(sink = malloc(32));
        usleep(is_busy ? 500 : 2000);
    }
    return 0;
}
