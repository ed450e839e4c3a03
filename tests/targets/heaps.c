/* Heaps for the walkers, on whichever allocator is linked or preloaded.
 *
 * `list` prints "held ADDRESS SIZE" for each block that the program holds, "freed ADDRESS" for each
 * that it has freed, and "foreign ADDRESS" for memory that is not the allocator's. Then come
 * "total BYTES" and the allocator's own figure, "statistic BYTES". Nothing is allocated after the
 * first free, except by `churn`, so a freed block stays free. */
#include "target.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#define THREADS 5 /* the first is the main thread, and the last one exits */
#define MAX_SLOTS 20000
#define PAGE ((size_t)getpagesize())

int mallctl(const char *, void *, size_t *, void *, size_t) __attribute__((weak));
int MallocExtension_GetNumericProperty(const char *, size_t *) __attribute__((weak));
int mi_version(void) __attribute__((weak));

struct slot {
    void *address;
    size_t size; /* usable */
    bool is_freed;
    bool is_moving;
    size_t skipped; /* to align it */
};

static struct slot (*slots)[MAX_SLOTS];
static size_t slot_count, largest;
static struct slot extras[2048]; /* they are never freed */
static size_t extra_count;
static void (*add_extras)(int thread);
static void *foreign[32];
static size_t foreign_count;
static pthread_t threads[THREADS];
static pthread_barrier_t barrier, last_thread;
static void (*job)(int thread);
static atomic_bool should_stop;
static atomic_int churning;

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return *state >> 33;
}

static void *work(void *argument)
{
    int thread = (int)(intptr_t)argument;

    for (;;) {
        pthread_barrier_wait(&barrier);
        job(thread);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void in_each_thread(void (*function)(int thread))
{
    job = function;
    pthread_barrier_wait(&barrier);
    job(0);
    pthread_barrier_wait(&barrier);
}

static size_t statistic(void)
{
    size_t bytes = 0, size = sizeof(bytes);
    uint64_t epoch = 1;

    if (mallctl) {
        REQUIRE(!mallctl("epoch", NULL, NULL, &epoch, sizeof(epoch)));
        REQUIRE(!mallctl("stats.allocated", &bytes, &size, NULL, 0));
    } else if (MallocExtension_GetNumericProperty) {
        REQUIRE(MallocExtension_GetNumericProperty("generic.current_allocated_bytes", &bytes));
    } else {
        struct mallinfo2 info = mallinfo2();

        bytes = info.uordblks + info.hblkhd;
    }
    return bytes;
}

/* mimalloc aligns a block by giving out the end of a larger one, and counts all of that as used.
 * From 3.3 on, the bytes before a slice of 64 KiB may be in no page. */
static size_t bytes_skipped(char *block)
{
    char *start = block;

    while (mi_version && (mi_version() < 30300 || (uintptr_t)start % 65536) &&
           malloc_usable_size(start - 8) == malloc_usable_size(start) + 8)
        start -= 8;
    return (size_t)(block - start);
}

/* Most blocks are small. Large ones are touched only at their start. */
static void fill(int thread)
{
    uint64_t random = (uint64_t)thread;

    for (size_t i = 0; i < slot_count; i++) {
        size_t limit = i % 997 == 5 ? largest : i % 53 == 0 ? 20000 : i % 5 == 0 ? 1200 : 130;
        size_t size = limit / 16 + next_random(&random) % (limit - limit / 16);
        bool is_aligned = i % 41 == 7 || i == 5;
        void *block = is_aligned    ? memalign((size_t)32 << (i + thread * 2) % 10, size)
                      : i % 11 == 3 ? calloc(1, size)
                                    : malloc(size);

        if (!block)
            abort();
        memset(block, i % 3 ? 'a' + (int)(i % 26) : 0, size < 3 * PAGE ? size : 3 * PAGE);
        slots[thread][i] = (struct slot){block, malloc_usable_size(block), false, false,
                                         is_aligned ? bytes_skipped(block) : 0};
    }
}

static void release_slot(struct slot *slot)
{
    if (!slot->is_freed)
        free(slot->address);
    slot->is_freed = true;
}

/* Frees single blocks, stretches of them, and some that another thread allocated. */
static void thin(int thread)
{
    for (size_t i = 0; i < slot_count; i++)
        if (i % 7 == 1 || i % 500 > 450)
            release_slot(&slots[thread][i]);
        else if (i % 29 == 2)
            release_slot(&slots[(thread + 1) % THREADS][i]);
}

static void *fill_and_exit(void *unused)
{
    fill(THREADS - 1);
    pthread_barrier_wait(&last_thread);
    pthread_barrier_wait(&last_thread);
    thin(THREADS - 1);
    return unused;
}

static void *map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(memory != MAP_FAILED);
    return memory;
}

static void fill_in_turn(int thread)
{
    static atomic_int turn;

    while (turn != thread)
        sched_yield();
    if (add_extras)
        add_extras(thread);
    fill(thread);
    foreign[foreign_count++] = memset(map(3 * PAGE), 1, 3 * PAGE);
    turn++;
}

static void build(size_t count, size_t largest_size)
{
    slots = map(THREADS * sizeof(*slots));
    slot_count = count;
    largest = largest_size;
    statistic(); /* it may allocate at its first call */
    pthread_barrier_init(&barrier, NULL, THREADS - 1);
    pthread_barrier_init(&last_thread, NULL, 2);
    for (intptr_t i = 1; i < THREADS - 1; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, work, (void *)i));
    REQUIRE(!pthread_create(&threads[THREADS - 1], NULL, fill_and_exit, NULL));
    pthread_barrier_wait(&last_thread);
    in_each_thread(fill_in_turn);
    pthread_barrier_wait(&last_thread);
    REQUIRE(!pthread_join(threads[THREADS - 1], NULL));
    in_each_thread(thin);
}

static void small(void)
{
    build(120, 300000);
}

static void medium(void)
{
    build(3000, 3 << 20);
}

static void large(void)
{
    build(MAX_SLOTS, 3 << 20);
}

#define slots_each(slot)                             \
    for (int thread = 0; thread < THREADS; thread++) \
        for (struct slot * (slot) = slots[thread]; (slot) < slots[thread] + slot_count; (slot)++)

/* Blocks that `churn` moves count only in the total. */
static void list(void)
{
    size_t total = 0;

    slots_each (slot) {
        total += slot->is_freed ? 0 : slot->size + slot->skipped;
        if (slot->is_freed && !churning)
            say("freed %p", slot->address);
        else if (!slot->is_freed && !slot->is_moving)
            say("held %p %zu", slot->address, slot->size);
    }
    for (size_t i = 0; i < extra_count; i++) {
        total += extras[i].size;
        say("held %p %zu", extras[i].address, extras[i].size);
    }
    for (size_t i = 0; i < foreign_count; i++)
        say("foreign %p", foreign[i]);
    say("total %zu", total);
    say("statistic %zu", statistic());
}

/* Replaces blocks by others of their size, in batches that overflow the caches. */
static void move_blocks(int thread)
{
    uint64_t random = (uint64_t)thread;

    for (bool is_first = true; !should_stop; is_first = false) {
        struct slot *batch = slots[thread] + next_random(&random) % (slot_count - 100);

        for (int i = 0; i < 100; i++)
            if (batch[i].is_moving)
                free(batch[i].address);
        for (int i = 0; i < 100; i++)
            if (batch[i].is_moving)
                batch[i].address = memset(malloc(batch[i].size), i, batch[i].size);
        churning += is_first;
    }
}

static void churn_or_list(int thread)
{
    if (thread == 1 || thread == 2) {
        move_blocks(thread);
    } else if (!thread) {
        while (churning < 2)
            sched_yield();
        list();
        await_test();
        should_stop = true;
    }
}

/* Two threads move most of their blocks until the test lets the program go on. */
static void churn(void)
{
    slots_each (slot)
        slot->is_moving = (thread == 1 || thread == 2) && !slot->is_freed && !slot->skipped &&
                          slot->size < 30000 && (slot - slots[thread]) % 10;
    in_each_thread(churn_or_list);
}

/* Writes over the word before some blocks, which is a header or the end of a neighbour. */
static void underflow(void)
{
    static const uint64_t words[] = {0, UINT64_MAX, 0x4141414141414141, 0x7ffffff1, 0x11, 0x22};
    size_t count = 0;

    slots_each (slot)
        if (!slot->is_freed && (slot - slots[thread]) % 601 == 300 && (size_t)slot->address % PAGE)
            ((uint64_t *)slot->address)[-1] = words[count++ % (sizeof(words) / sizeof(*words))];
}

/* Makes each small free block link to itself, plainly or in glibc's protected form. */
static void loops(void)
{
    slots_each (slot) {
        uintptr_t address = (uintptr_t)slot->address;

        if (slot->is_freed && slot->size <= 128 && (slot - slots[thread]) % 500 <= 450)
            *(uintptr_t *)slot->address = thread % 2 ? address : address ^ address >> 12;
    }
}

static void release(void)
{
    slots_each (slot)
        release_slot(slot);
    malloc_trim(0);
}

/* ---- Shapes that glibc's heap can take. Most go before the scenario that builds the heap. ---- */

static void hold(void *block)
{
    REQUIRE(block && extra_count < sizeof(extras) / sizeof(*extras));
    *(char *)block = 1;
    extras[extra_count++] = (struct slot){block, malloc_usable_size(block), false, false, 0};
}

/* These are too small for mappings of their own. */
static void hold_many(int count)
{
    while (count--)
        hold(malloc(100000));
}

/* The program's own areas alternate with malloc's. Every other word in them is a number. */
static void take_breaks(uint64_t factor)
{
    for (size_t i = 1; i <= 6; i++) {
        size_t words = 700 * i + i % 2;

        hold_many(3);

        uint64_t *area = sbrk((intptr_t)(8 * words + (i == 6 ? 3 : 0)));
        REQUIRE(area != (void *)-1);
        for (size_t word = 0; word < words; word++)
            area[word] = word % 2 ? word % 61 * factor + 1 : 0;
        foreign[foreign_count++] = area + 1;
        foreign[foreign_count++] = area + words - 1;
    }
    hold_many(3);
}

static void foreign_breaks(void)
{
    take_breaks(2000001);
}

/* Each of these numbers could be a header. */
static void false_breaks(void)
{
    take_breaks(48);
}

/* The break cannot move past a mapping, so the main arena goes on in mappings. */
static void blocked_break(void)
{
    hold_many(2);

    char *place = (char *)sbrk(0) + 2 * PAGE - (uintptr_t)sbrk(0) % PAGE;
    REQUIRE(mmap(place, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
                 0) == place);
    for (int i = 0; i < 4; i++) {
        hold_many(15);
        foreign[foreign_count++] = memset(map(3 * PAGE), 1, 3 * PAGE);
    }
}

static void fill_three_heaps(int thread)
{
    hold_many(thread == 1 ? 1500 : 0);
}

static void full_heaps(void)
{
    add_extras = fill_three_heaps;
}

/* Aligned blocks with mappings of their own, some of which realloc moves, grows or shrinks. */
static void aligned_mappings(void)
{
    for (size_t alignment = 32; alignment <= 4 << 20; alignment *= 2) {
        hold(memalign(alignment, 1 << 20));
        hold(realloc(memalign(alignment, 1 << 20), 9 << 20));
        hold(realloc(memalign(alignment, 1 << 20), 1 << 18));
    }
}

/* The kernel merges a block's mapping with a large one of the program's just below it. */
static void hidden_mapping(void)
{
    size_t size = 24 << 20;

    hold(malloc(size));
    foreign[foreign_count++] = memset(map(size), 1, size);
}

/* A mapping of the program's that starts as a chunk's does. */
static void false_mapping(void)
{
    uint64_t *words = map(PAGE);

    /* No true one is this small, whatever the size of a page. Those of its size would be in doubt
     * too. */
    words[1] = PAGE | 2;
    foreign[foreign_count++] = words + 2;
}

/* This one follows the heap's building. The child goes on, with caches that no thread owns. */
static void forked(void)
{
    if (fork())
        pause();
    say("child %d", getpid());
}

static void grow_own_heap(int thread)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    hold_many(thread == 1 ? 800 : 100);
    pthread_mutex_unlock(&lock);
}

/* So does this, after which the list of freed blocks means nothing. */
static void grow(void)
{
    in_each_thread(grow_own_heap);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(small),          SCENARIO(medium),
        SCENARIO(large),          SCENARIO(list),
        SCENARIO(churn),          SCENARIO(underflow),
        SCENARIO(loops),          SCENARIO(release),
        SCENARIO(await_test),     SCENARIO(foreign_breaks),
        SCENARIO(false_breaks),   SCENARIO(blocked_break),
        SCENARIO(full_heaps),     SCENARIO(aligned_mappings),
        SCENARIO(hidden_mapping), SCENARIO(false_mapping),
        SCENARIO(forked),         SCENARIO(grow),
        END_OF_SCENARIOS,
    };

    (void)count;
    return play(arguments, scenarios);
}
