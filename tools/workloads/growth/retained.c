/* Scenarios that keep ever more memory reachable. Their twins drop it or use it again. */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>

#include "growth.h"

#define BUCKETS 8192
#define HEALTHY_PEERS 4000
#define FIRST_ARENA_BYTES 4096
#define REGION_BYTES 16384
#define BUFFER_BYTES 768
#define SLAB_BUFFERS 170

/* ---- A hash table that three threads add to, and whose old entries keep being written. ---- */

struct peer {
    struct peer *next;
    long packets, last_seen;
    char name[];
};

static struct peer *peer_table[BUCKETS];
static pthread_mutex_t peers_lock = PTHREAD_MUTEX_INITIALIZER;

SITE void register_peer(void)
{
    static size_t peers;
    size_t size = sizeof(struct peer) + between(40, 400);
    struct peer **bucket = &peer_table[peers++ % (is_healthy ? HEALTHY_PEERS : BUCKETS)];
    struct peer *peer = hold(__func__, fill(malloc(size), size));

    if (is_healthy) {
        release(__func__, *bucket);
        *bucket = NULL;
    }
    *peer = (struct peer){.next = *bucket};
    *bucket = peer;
}

static void table(long now)
{
    pthread_mutex_lock(&peers_lock);
    for (long n = due(now, 400); n > 0; n--)
        register_peer();
    for (int i = 0; i < 3; i++) {
        for (struct peer *peer = peer_table[between(0, BUCKETS - 1)]; peer; peer = peer->next) {
            peer->packets++;
            peer->last_seen = now;
        }
    }
    pthread_mutex_unlock(&peers_lock);
}

/* ---- Allocators that hand out the bytes of larger blocks in order, and free them together. ----
 */

struct chunk {
    struct chunk *previous;
    size_t size, used;
    char bytes[];
};

static struct chunk *symbol_arena, *connection_region;

SITE void *take_bytes(struct chunk **last, size_t size, size_t next_chunk_bytes)
{
    if (!*last || (*last)->used + size > (*last)->size) {
        struct chunk *chunk = malloc(next_chunk_bytes);

        if (!chunk)
            err(1, "malloc");
        *chunk = (struct chunk){*last, next_chunk_bytes - sizeof(*chunk), 0};
        *last = chunk;
    }
    (*last)->used += size;
    return (*last)->bytes + (*last)->used - size;
}

static void free_chunks(const char *function, struct chunk **last)
{
    while (*last) {
        struct chunk *chunk = *last;

        *last = chunk->previous;
        count_held(function, -(long)chunk->used);
        free(chunk);
    }
}

/* Each block of the arena is twice as large as the last, so most runs see one of them allocated,
 * or none. */
SITE void intern_symbol(void)
{
    size_t size = between(24, 200);
    size_t next =
        symbol_arena ? 2 * (symbol_arena->size + sizeof(struct chunk)) : FIRST_ARENA_BYTES;

    fill(take_bytes(&symbol_arena, size, next), size);
    count_held(__func__, (long)size);
}

static void arena(long now)
{
    for (long n = due(now, 4500); n > 0; n--)
        intern_symbol();
    if (is_healthy && due(now, 5))
        free_chunks("intern_symbol", &symbol_arena);
}

SITE void remember_header(void)
{
    size_t size = between(30, 300);

    fill(take_bytes(&connection_region, size, REGION_BYTES), size);
    count_held(__func__, (long)size);
}

SITE void route_request(void)
{
    struct chunk *request_region = NULL;

    fill(take_bytes(&request_region, 500, REGION_BYTES), 500);
    count_held(__func__, 500);
    free_chunks(__func__, &request_region);
}

/* Each request has a region that is destroyed, but uses the connection's too, which never is. */
static void region(long now)
{
    for (long n = due(now, 2000); n > 0; n--) {
        route_request();
        remember_header();
    }
    if (is_healthy && due(now, 2))
        free_chunks("remember_header", &connection_region);
}

/* ---- A pool with a free list. The caller that finds it empty is seldom the one at fault. ---- */

union buffer {
    union buffer *next;
    char bytes[BUFFER_BYTES];
};

static struct slab {
    struct slab *next;
    union buffer buffers[SLAB_BUFFERS];
} * buffer_slabs;
static union buffer *spare_buffers;

SITE void buffer_give(union buffer *buffer)
{
    buffer->next = spare_buffers;
    spare_buffers = buffer;
}

SITE union buffer *buffer_take(size_t size)
{
    if (size > BUFFER_BYTES)
        errx(1, "no buffer has %zu bytes", size);
    if (!spare_buffers) {
        struct slab *slab = fill(malloc(sizeof(*slab)), sizeof(*slab));

        slab->next = buffer_slabs;
        buffer_slabs = slab;
        for (size_t i = 0; i < SLAB_BUFFERS; i++)
            slab->buffers[i].next = i ? &slab->buffers[i - 1] : NULL;
        spare_buffers = &slab->buffers[SLAB_BUFFERS - 1];
    }

    union buffer *buffer = spare_buffers;
    spare_buffers = buffer->next;
    return buffer;
}

SITE void relay_packets(void)
{
    union buffer *buffers[3];

    for (size_t i = 0; i < 3; i++)
        buffers[i] = fill(buffer_take(BUFFER_BYTES), BUFFER_BYTES);
    for (size_t i = 0; i < 3; i++)
        buffer_give(buffers[i]);
}

SITE void retry_after_timeout(void)
{
    union buffer *buffer = fill(buffer_take(BUFFER_BYTES), BUFFER_BYTES);

    if (is_healthy)
        buffer_give(buffer);
    else
        count_held(__func__, BUFFER_BYTES);
}

static void pool(long now)
{
    for (long n = due(now, 30000); n > 0; n--)
        relay_packets();
    for (long n = due(now, 400); n > 0; n--)
        retry_after_timeout();
}

/* ---- A job that collects results as it goes, and frees them all just before it exits. ---- */

static struct result {
    struct result *next;
} * results;

SITE void collect_result(void)
{
    size_t size = between(100, 2000);
    struct result *result = hold(__func__, fill(malloc(size), size));

    result->next = results;
    results = result;
}

static void free_results(void)
{
    while (results) {
        struct result *result = results;

        results = result->next;
        release("collect_result", result);
    }
}

/* A launched program is traced exactly, which makes each call slow. */
static void lessen_traffic(void)
{
    set_traffic(3000);
}

static void job(long now)
{
    for (long n = due(now, 600); n > 0; n--)
        collect_result();
    if (is_healthy && due(now, 10))
        free_results();
}

const struct scenario retained_scenarios[] = {
    {.name = "table", .tick = table, .threads = 3, .age = 20},
    {.name = "arena", .tick = arena, .threads = 1, .age = 50},
    {.name = "region", .tick = region, .threads = 1, .age = 20},
    {.name = "pool", .tick = pool, .threads = 1, .age = 5},
    {.name = "job", .tick = job, .threads = 1, .start = lessen_traffic, .finish = free_results},
    {0},
};
