/* Builds a structure, loses blocks of the same size among its nodes, and then changes it without
 * pause and without losing any more.
 *
 * usage: moving NODES STRUCTURE */
#include "marks.h"

#define LOST_BLOCKS 500
#define THREADS 32

struct node {
    struct node *next, *previous;
    uint64_t key;
    char *value;
    uint64_t payload[2];
};

static size_t nodes, made;
static __thread uint64_t seed = 1;

static size_t random_below(size_t limit)
{
    seed = seed * 6364136223846793005UL + 1442695040888963407UL;
    return (seed >> 33) % limit;
}

static struct node *new_node(void)
{
    struct node *node = malloc(sizeof(*node));

    REQUIRE(node);
    *node = (struct node){.key = random_below(1UL << 30)};
    return node;
}

/* For the first `nodes` nodes. Lost blocks come in pairs, of which one points to the other. */
SITE struct node *first_node(void)
{
    if (made++ % (nodes / (LOST_BLOCKS / 2)) == 0) {
        struct node *lost = marked("lost", sizeof(*lost));

        lost->next = marked("lost", sizeof(*lost));
    }
    return new_node();
}

static struct node **filled_table(size_t count)
{
    struct node **table = calloc(count, sizeof(*table));

    for (size_t i = 0; i < count; i++)
        table[i] = first_node();
    return table;
}

static void *repeat_step(void *step)
{
    seed = (uint64_t)gettid();
    for (;;)
        ((void (*)(void))step)();
    return NULL;
}

static void keep_doing(void (*step)(void))
{
    start_thread(repeat_step, (void *)step);
}

/* ---- A queue, whose nodes do not change between their arrival and their turn ---- */

struct queue {
    pthread_mutex_t lock;
    struct node *head, *tail;
    size_t length;
};

static struct queue queues[THREADS / 2];

static void push(struct queue *queue, struct node *node)
{
    *(queue->length++ ? &queue->tail->next : &queue->head) = node;
    queue->tail = node;
}

static struct node *pop(struct queue *queue)
{
    struct node *node = queue->head;

    queue->head = node->next;
    queue->length--;
    return node;
}

static void advance_queue(void)
{
    push(queues, new_node());
    free(pop(queues));
}

SITE void queue(void)
{
    for (size_t i = 0; i < nodes; i++)
        push(queues, first_node());
    keep_doing(advance_queue);
}

/* ---- A list in order of use. Only the list holds the nodes. ---- */

static struct node recent = {.next = &recent, .previous = &recent}, *cursor;

static void link_first(struct node *node)
{
    node->next = recent.next;
    node->previous = &recent;
    recent.next = node->next->previous = node;
}

static struct node *unlink_node(struct node *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    return node;
}

static struct node *with_value(struct node *node)
{
    node->value = calloc(1, 16 + random_below(100));
    return node;
}

static void use_or_evict(void)
{
    for (size_t steps = 1 + random_below(8); steps || cursor == &recent; steps -= !!steps)
        cursor = cursor->next;

    struct node *node = random_below(4) ? cursor : recent.previous;
    if (node == cursor) {
        cursor = node->next;
        link_first(unlink_node(node));
        return;
    }
    free(unlink_node(node)->value);
    free(node);
    link_first(with_value(new_node()));
}

SITE void lru(void)
{
    for (size_t i = 0; i < nodes; i++)
        link_first(with_value(first_node()));
    cursor = &recent;
    keep_doing(use_or_evict);
}

/* ---- Entries that swap places. They never change and are never freed. ---- */

static struct node **volatile tables[2];

static void swap_entries(void)
{
    struct node **one = &tables[0][random_below(nodes / 2)];
    struct node **other = &tables[1][random_below(nodes / 2)], *entry = *one;

    *one = *other;
    *other = entry;
}

static void swap_in_one_table(void)
{
    struct node **one = &tables[0][random_below(nodes)];
    struct node **other = &tables[0][random_below(nodes)], *entry = *one;

    *one = *other;
    *other = entry;
}

SITE void swaps(void)
{
    tables[0] = filled_table(nodes);
    keep_doing(swap_in_one_table);
}

/* One table is a block and the other a mapping, so a scan reads them at different times. */
SITE void far_swaps(void)
{
    tables[0] = filled_table(nodes / 2);
    tables[1] = map_private(nodes / 2 * sizeof(struct node *));
    for (size_t i = 0; i < nodes / 2; i++)
        tables[1][i] = first_node();
    keep_doing(swap_entries);
}

/* ---- A hash table with chains, which moves to new buckets again and again ---- */

static size_t buckets;

static void insert(struct node **table, size_t count, struct node *node)
{
    node->next = table[node->key % count];
    table[node->key % count] = node;
}

static void rehash(void)
{
    size_t count = nodes / 2 + random_below(nodes);

    tables[1] = calloc(count, sizeof(struct node *));
    for (size_t i = 0; i < buckets; i++) {
        for (struct node *node; (node = tables[0][i]);) {
            tables[0][i] = node->next;
            insert(tables[1], count, node);
        }
    }
    free(tables[0]);
    tables[0] = tables[1];
    buckets = count;
}

SITE void rehashing(void)
{
    buckets = nodes;
    tables[0] = calloc(buckets, sizeof(struct node *));
    for (size_t i = 0; i < nodes; i++)
        insert(tables[0], buckets, with_value(first_node()));
    keep_doing(rehash);
}

/* ---- A vector that is copied for each change. Its sizes vary, so its address does too. ---- */

static void replace_vector(void)
{
    struct node **old = tables[0], **copy = malloc((nodes + random_below(nodes)) * sizeof(*copy));
    size_t index = random_below(nodes);

    memcpy(copy, old, nodes * sizeof(*copy));
    copy[index] = new_node();
    tables[0] = copy;
    free(old[index]);
    free(old);
}

SITE void copied_vector(void)
{
    tables[0] = filled_table(nodes);
    keep_doing(replace_vector);
}

/* ---- Producers and consumers, which free what other threads allocated ---- */

static void produce(void)
{
    struct queue *queue = &queues[random_below(THREADS / 2)];
    struct node *node = with_value(new_node());

    pthread_mutex_lock(&queue->lock);
    int is_full = queue->length > 2 * nodes / (THREADS / 2);
    if (!is_full)
        push(queue, node);
    pthread_mutex_unlock(&queue->lock);
    if (is_full) {
        usleep(1000);
        free(node->value);
        free(node);
    }
}

static void consume(void)
{
    struct queue *queue = &queues[random_below(THREADS / 2)];

    pthread_mutex_lock(&queue->lock);
    struct node *node = queue->length > nodes / THREADS ? pop(queue) : NULL;
    pthread_mutex_unlock(&queue->lock);
    if (!node || !random_below(100))
        usleep(1000);
    if (node)
        free(node->value);
    free(node);
}

SITE void threads(void)
{
    for (size_t i = 0; i < nodes; i++)
        push(&queues[i % (THREADS / 2)], with_value(first_node()));
    for (int i = 0; i < THREADS; i++)
        keep_doing(i % 2 ? produce : consume);
}

/* ---- Lists that grow at their heads: one in a global, and one in a block ---- */

static struct node *volatile global_head, *volatile list_owner;

static void prepend(void)
{
    struct node *one = new_node(), *other = new_node();

    one->next = global_head;
    global_head = one;
    other->next = list_owner->next;
    list_owner->next = other;
}

SITE void prepended(void)
{
    list_owner = new_node();
    for (size_t i = 0; i < nodes; i++)
        prepend();
    await_test();
    for (size_t i = 0; i < nodes / 10; i++)
        prepend();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(queue),     SCENARIO(lru),       SCENARIO(swaps),
        SCENARIO(far_swaps), SCENARIO(rehashing), SCENARIO(copied_vector),
        SCENARIO(threads),   SCENARIO(prepended), END_OF_SCENARIOS};

    REQUIRE(count == 3 && (nodes = strtoul(arguments[1], NULL, 10)) >= LOST_BLOCKS);
    run_named(arguments + 1, scenarios);
    await_test();
    _exit(0);
}
