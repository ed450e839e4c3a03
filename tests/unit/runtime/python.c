/* The order of a walk's words, the states of a watched word, and seeded pools. */
#include "runtime/python/frames.h"
#include "runtime/python/next_blocks.h"
#include "runtime/python/pools.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define KERNEL TAGGED(TAG_KERNEL, 1)
#define PYTHON(number) TAGGED(TAG_PYTHON, number)
#define PLACED(index) TAGGED(TAG_PLACED, index)
#define UNPLACED TAGGED(TAG_ENTRY, 0x7000)
#define SKIPPED TAGGED(TAG_SKIPPED, 0)
#define FRAMES(...)    \
    (const __u64[])    \
    {                  \
        __VA_ARGS__, 0 \
    }

static void assert_arranged(const __u64 *words, enum stack_ending ending, const __u64 *expected)
{
    struct walk *walk = memory_new(2, sizeof(*walk));
    uint32_t count = 0;

    walk->ending = ending;
    for (; *words; words++) {
        walk->first_native += TAG_OF(*words) != TAG_NATIVE;
        walk->frames[walk->depth++] = *words;
    }
    python_walk_arrange(walk, walk + 1);
    while (expected[count])
        count++;
    assert_int_equal(walk[1].depth, count);
    assert_memory_equal(walk[1].frames, expected, count * sizeof(*expected));
    free(walk);
}

static void frames_come_just_inside_their_evaluation(void **state)
{
    (void)state;
    assert_arranged(
        FRAMES(KERNEL, PYTHON(1), PYTHON(2), PLACED(7), PYTHON(3), PLACED(9), 11, 12, 13, 14, 15),
        STACK_WHOLE, FRAMES(KERNEL, 11, PYTHON(1), PYTHON(2), 12, 13, PYTHON(3), 14, 15));
}

static void frames_beyond_a_cut_walk_follow_a_gap(void **state)
{
    (void)state;
    assert_arranged(FRAMES(PYTHON(1), PLACED(5), PYTHON(2), UNPLACED, 11, 12, 13),
                    STACK_NO_UNWIND_DATA, FRAMES(11, PYTHON(1), 12, 13, SKIPPED, PYTHON(2)));
    assert_arranged(FRAMES(PYTHON(1), UNPLACED, 11, 12), STACK_WHOLE,
                    FRAMES(11, 12, SKIPPED, PYTHON(1)));
}

#define POOL 0x7f0000004000ULL
#define WORD (POOL + 64)
#define TYPE 0x900000

/* A letter for each write: b for a birth, d for a death. */
static void assert_changes(bool is_count, const __u64 *values, const char *expected)
{
    struct watched_word word = {.address = WORD, .type = TYPE, .is_count = is_count};

    for (; *expected; expected++, values++) {
        assert_int_equal(".bd"[word_change_of(&word, *values, TYPE)], *expected);
        word.value = *values;
    }
}

static void a_count_is_born_at_one_and_not_when_it_falls_to_one(void **state)
{
    (void)state;
    assert_changes(true, FRAMES(1, 2, 3, 2, 1, 0, POOL + 112, 1, 2, 1), "b....ddb..");
    /* A list of free objects can lead out of the pool. */
    assert_changes(true, FRAMES(1, 0, 2 * POOL, 1), "bd.b");
    assert_changes(false, FRAMES(2 * POOL, 3 * POOL, POOL + 48, 77), "b.db");
    assert_int_equal(
        word_change_of(&(struct watched_word){WORD, 2, TYPE, .is_count = true}, 1, 2 * TYPE),
        WORD_BORN);
}

struct pool_memory {
    struct runtime_memory memory;
    struct pool pool;
    uint64_t table[2 * POOLED_CLASSES]; /* just after the pool */
};

static bool read_pool(const struct runtime_memory *memory, uint64_t address, void *out, size_t size)
{
    const struct pool_memory *own = (const struct pool_memory *)memory;
    bool is_inside =
        address >= POOL && address - POOL + size <= sizeof(own->pool) + sizeof(own->table);

    if (is_inside)
        memcpy(out, (const char *)own + offsetof(struct pool_memory, pool) + (address - POOL),
               size);
    return is_inside;
}

/* Frees some of the blocks that have been cut, in a random order. Gives them as they will be
 * reused. */
static unsigned fill_pool(struct pool_memory *own, uint64_t *seed, uint64_t *order)
{
    unsigned size_class = random_next(seed) % POOLED_CLASSES, capacity = pool_capacity(size_class);
    unsigned cut = 1 + random_next(seed) % capacity, count = 0;
    bool is_free[MOST_POOL_BLOCKS] = {0};
    uint64_t *link = &own->pool.header.free_block;

    own->pool.header =
        (struct pool_header){.size_class = size_class,
                             .unused_offset = (uint32_t)pool_block(0, size_class, cut),
                             .last_offset = (uint32_t)(POOL_BYTES - pooled_size_of(size_class))};
    for (unsigned index = cut - 1; !is_free[index]; index = random_next(seed) % cut) {
        is_free[index] = true;
        *link = order[count++] = pool_block(POOL, size_class, index);
        link = (uint64_t *)(own->pool.blocks + index * pooled_size_of(size_class));
    }
    *link = 0;
    own->pool.header.blocks_in_use = cut - count;
    while (cut < capacity)
        order[count++] = pool_block(POOL, size_class, cut++);
    own->table[2 * (size_t)size_class] = POOL;
    return count;
}

static void blocks_are_foreseen_in_the_order_of_their_use(void **state)
{
    struct pool_memory own = {.memory.read = read_pool};
    uint64_t seed = 1, order[MOST_POOL_BLOCKS] = {0};

    (void)state;
    for (int round = 0; round < 300; round++) {
        unsigned count = fill_pool(&own, &seed, order);
        unsigned ahead = (unsigned)(random_unit(&seed) * count);
        struct pool_header header = own.pool.header;
        struct free_blocks free;

        assert_true(pool_read_free_blocks(&own.memory, POOL, &header, &free));
        assert_int_equal(free.count, count);
        assert_int_equal(pymalloc_block_ahead(&own.memory,
                                              (struct pool_roots){0, POOL + POOL_BYTES},
                                              header.size_class, ahead, 1),
                         order[ahead]);

        /* A list that runs in a circle ends, and is known to be wrong. */
        memcpy(own.pool.blocks + (order[0] - POOL - sizeof(header)), order, sizeof(*order));
        assert_false(pool_read_free_blocks(&own.memory, POOL, &header, &free));
    }
}

#define THREAD_ID 0x7f0000100000ULL

/* Every word is the id, so the one state has a frame too. */
static bool read_ids(const struct runtime_memory *memory, uint64_t address, void *out, size_t size)
{
    (void)memory, (void)address;
    memcpy(out, &(uint64_t){THREAD_ID}, size);
    return true;
}

static bool finds_thread(uint16_t reach, uint64_t thread_pointer)
{
    struct python_walk walk = {.layout = {.evaluations = PYTHON_BY_ENTRY_FRAME, .id_reach = reach}};

    return python_walk_find_thread(&walk, &(struct runtime_memory){.read = read_ids},
                                   thread_pointer);
}

static void a_thread_is_found_by_an_id_at_or_just_below_its_thread_pointer(void **state)
{
    (void)state;
    assert_true(finds_thread(0, THREAD_ID));
    assert_false(finds_thread(0, THREAD_ID + 0x740));
    assert_true(finds_thread(4096, THREAD_ID + 0x740));
    assert_false(finds_thread(4096, THREAD_ID + 4096 + 16));
    assert_false(finds_thread(4096, THREAD_ID - 16));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_come_just_inside_their_evaluation),
        cmocka_unit_test(frames_beyond_a_cut_walk_follow_a_gap),
        cmocka_unit_test(a_count_is_born_at_one_and_not_when_it_falls_to_one),
        cmocka_unit_test(a_thread_is_found_by_an_id_at_or_just_below_its_thread_pointer),
        cmocka_unit_test(blocks_are_foreseen_in_the_order_of_their_use),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
