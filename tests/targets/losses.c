/* Loses blocks in many ways beside blocks that it keeps, and then stands still. When it goes on it
 * exits, which is when LeakSanitizer checks. */
#include "marks.h"

struct node {
    struct node *next, *other;
};

static struct node *volatile kept;

static struct node *chain(const char *name, int length, size_t size)
{
    struct node *head = NULL;

    while (length--) {
        struct node *node = marked(name, size);

        node->next = head;
        head = node;
    }
    return head;
}

static void keep(size_t size)
{
    struct node *node = marked("kept", size);

    node->next = kept;
    kept = node;
}

/* Each lies between blocks of its own size that are alive. */
SITE void singles(void)
{
    for (size_t size = 16; size < 40000; size += size / 4) {
        keep(size);
        marked("lost_single", size);
        keep(size);
    }
}

SITE void many(void)
{
    for (int i = 0; i < 1000; i++)
        marked("lost_many", 200);
}

SITE void cycles(void)
{
    for (int length = 1; length <= 20; length++) {
        struct node *head = chain("lost_cycle", length, 48), *last = head;

        for (; last->next; last = last->next)
            last->next->other = last;
        last->next = head;
    }
}

static struct node *tree(int depth)
{
    struct node *node = marked("lost_tree", 64);

    node->next = depth ? tree(depth - 1) : NULL;
    node->other = depth ? tree(depth - 1) : kept;
    return node;
}

/* The leaves point to a block that is alive. */
SITE void indirect(void)
{
    keep(64);
    tree(6);
    chain("lost_chain", 300, 32);
}

/* The allocator maps these apart, and glibc's are next to each other and to other mappings. */
SITE void large(void)
{
    for (size_t size = MIB / 4; size <= 4 * MIB; size *= 4) {
        struct node **block = marked("lost_large", size);

        block[size / sizeof(*block) - 1] = marked("lost_behind_large", 100);
        keep(size);
        ((struct node **)kept)[size / sizeof(*block) - 1] = marked("kept", 100);
    }
}

/* The pointers stay on the stack, which the C library keeps for another thread. */
static void *lose_and_exit(void *barrier)
{
    void *volatile blocks[20];

    for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
        blocks[i] = marked("lost_by_thread", 120);
    pthread_barrier_wait(barrier);
    return NULL;
}

SITE void exited_threads(void)
{
    pthread_t threads[4];
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 4; i++)
        threads[i] = start_thread(lose_and_exit, &barrier);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

/* There are enough of each size to overflow a thread's cache into the allocator's other lists. */
SITE void freed_holders(void)
{
    static const size_t sizes[] = {64, 112, 400, 2000, 20000};
    static void **holders[5][30];

    for (int size = 0; size < 5; size++) {
        for (int i = 0; i < 30; i++) {
            holders[size][i] = calloc(1, sizes[size]);
            holders[size][i][6] = marked("lost_by_free", 72);
            keep(sizes[size]);
        }
    }
    for (int size = 0; size < 5; size++)
        for (int i = 0; i < 30; i++)
            free(holders[size][i]);
    memset(holders, 0, sizeof(holders));
}

/* The pointers stay far below the stack pointer, where `scrub` does not reach. */
SITE void dead_frame(void)
{
    void *volatile frame[8192];

    for (int i = 0; i < 20; i++)
        frame[i] = marked("lost_in_dead_frame", 56);
    (void)frame[0];
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(singles),       SCENARIO(many),       SCENARIO(cycles),
        SCENARIO(indirect),      SCENARIO(large),      SCENARIO(exited_threads),
        SCENARIO(freed_holders), SCENARIO(dead_frame), END_OF_SCENARIOS};

    (void)count;
    run_named(arguments, scenarios);
    await_test();
    return 0;
}
