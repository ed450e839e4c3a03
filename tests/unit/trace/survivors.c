/* Survivors of a simulated heap that, like jemalloc, writes nothing into a freed block. */
#include "trace/estimate/survivors.h"
#include "model/traced_blocks.h"
#include "trace/estimate/survivor_census.h"
#include "trace/estimate/survivor_copies.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define SEEDS 3
#define SLOTS 32768
#define WORDS 8
#define BYTES (WORDS * 8)
#define BASE 0x7f0000000000ULL
#define CACHE_BLOCKS 4000
#define IN_FLIGHT 16
#define STEP_NS (40 * NS_PER_US)
#define STEPS 1000000 /* 40 s */
#define WINDOW_EVERY 5000
#define WINDOW_STEPS 500
#define LEAK_EVERY 200
#define LEAKED (STEPS / LEAK_EVERY)

enum site {
    CHURN = 1,
    CACHE,
    LEAK,
    SITES
};
enum fill {
    DISTINCT,
    IDENTICAL,
    LINKED,
    /* In these, only the leak's blocks are not distinct. */
    COUNTED,   /* four of their words keep changing */
    REWRITTEN, /* all of them do */
    LATE,      /* they are filled when the tenth after them is allocated */
    UNTOUCHED,
    HEAD_ONLY,
    FILLS
};

struct heap {
    uint64_t words[SLOTS][WORDS];
    uint32_t free[SLOTS], free_count, used;
    uint32_t cache[CACHE_BLOCKS], in_flight[IN_FLIGHT], last_leaked; /* slot 0 is no block */
    uint8_t sites[SLOTS]; /* that allocated each last, or 0 */
    ARRAY(uint32_t) leaked;
    enum fill fill;
    uint64_t random, now;
    bool in_window, is_aimed;
    struct survivors *survivors;
};

struct outcome {
    double blocks[SITES];
    double old_blocks[SITES]; /* of those, born in the first three quarters */
    double linked;
    /* Of a last scan's witnesses. */
    unsigned right, proved; /* the leak's */
    double witnessed;       /* the blocks that those stand for */
    unsigned wrong;         /* whose stack is not the block's */
};

static uint64_t address_of(uint32_t slot)
{
    return BASE + (uint64_t)slot * BYTES;
}

static uint32_t epoch_at(uint64_t time)
{
    return 1 + (uint32_t)(time / NS_PER_S);
}

static void read_heap(void *context, const struct block_place *places, struct block_view *views,
                      size_t count)
{
    const struct heap *heap = context;

    for (size_t i = 0; i < count; i++) {
        views[i] = (struct block_view){.page = PAGE_RESIDENT};
        memcpy(views[i].words, heap->words[(places[i].address - BASE) / BYTES % SLOTS], BYTES);
    }
}

static struct heap *heap_new(enum fill fill, uint64_t seed)
{
    struct heap *heap = memory_new(1, sizeof(*heap));

    heap->fill = fill;
    heap->random = seed;
    heap->survivors = survivors_new(&(struct block_reader){read_heap, heap}, seed);
    return heap;
}

static struct seen_block block_at(const struct heap *heap, uint32_t slot, enum site site)
{
    return (struct seen_block){
        {address_of(slot), BYTES, BYTES, SIZE_REQUESTED}, site, epoch_at(heap->now), heap->now};
}

static void fill_words(struct heap *heap, uint32_t slot, int count)
{
    for (int i = 0; i < count; i++)
        heap->words[slot][i] = heap->fill == IDENTICAL ? 7 : random_next(&heap->random);
}

static uint32_t allocate(struct heap *heap, enum site site)
{
    uint32_t slot = heap->free_count ? heap->free[--heap->free_count] : ++heap->used;
    struct seen_block block = block_at(heap, slot, site);
    uint16_t digests[FINGERPRINT_WORDS] = {0};

    assert_in_range(slot, 1, SLOTS - 1);
    heap->sites[slot] = site;
    for (int i = 0; heap->in_window && i < WORDS; i++)
        digests[i] = word_digest(heap->words[slot][i]);
    if (heap->in_window)
        survivors_note_allocation(heap->survivors, &block, digests);
    fill_words(heap, slot,
               site != LEAK || heap->fill < LATE ? WORDS
               : heap->fill == HEAD_ONLY         ? 2
                                                 : 0);
    return slot;
}

static void replace(struct heap *heap, uint32_t *owner, enum site site)
{
    uint32_t old = *owner;
    struct seen_block freed;

    *owner = allocate(heap, site);
    if (!old)
        return;
    heap->free[heap->free_count++] = old;
    heap->sites[old] = 0;
    if (heap->in_window && !heap->is_aimed)
        survivors_note_free(heap->survivors, address_of(old), heap->now, &freed);
}

static void leak(struct heap *heap)
{
    uint32_t slot = allocate(heap, LEAK);

    if (heap->fill == LINKED)
        heap->words[heap->last_leaked][0] = address_of(slot);
    heap->last_leaked = *array_add(&heap->leaked) = slot;
    if (heap->fill == LATE && heap->leaked.count > 10)
        fill_words(heap, heap->leaked.items[heap->leaked.count - 11], WORDS);
    for (int i = 0; i < 8 && (heap->fill == COUNTED || heap->fill == REWRITTEN); i++) {
        slot = heap->leaked.items[random_next(&heap->random) % heap->leaked.count];
        for (int word = 0; word < WORDS; word += heap->fill == COUNTED ? 2 : 1)
            heap->words[slot][word]++;
    }
}

/* Each site's blocks are a kind. Guesses do not count, since the leak has better witnesses. */
static void scan(struct heap *heap, struct outcome *outcome)
{
    struct survivor_copies copies = {0};
    struct table kinds = TABLE_OF(bool);

    for (enum site site = CHURN; site < SITES; site++)
        table_put(&kinds, FIRST_KIND_KEY + site);
    survivors_copy(heap->survivors, (struct scan_start){heap->now, 0}, &copies);
    array_each (copy, &copies.list) {
        uint32_t site = heap->sites[(copy->place.address - BASE) / BYTES % SLOTS];
        struct block_view view;

        read_heap(heap, &copy->place, &view, 1);
        copy->change = fingerprint_check(&copy->print, &copy->place, &view, copies.secret);
        copy->found = site ? FIRST_KIND_KEY + site : FOUND_FREED;

        enum identity identity = identity_of(&copy->print, &copy->standing, copy->aim);
        if (!site || identity < IDENTITY_ADDRESS)
            continue;
        outcome->wrong += site != copy->stack;
        if (site == LEAK && site == copy->stack) {
            outcome->right++;
            outcome->proved += identity == IDENTITY_PROVED;
            outcome->witnessed += copy->weight;
        }
    }
    survivors_take_findings(heap->survivors, &copies, &kinds, heap->now);
    array_free(&copies.list);
    table_free(&kinds);
}

/* Takes the census, and frees the heap. */
static struct outcome conclude(struct heap *heap)
{
    struct outcome outcome = {0};
    struct process_epoch part = {0};
    struct sums sums = sums_new();

    survivors_census(heap->survivors, heap->now, epoch_at(heap->now), &sums);
    sums_move(&sums, &part);
    array_each (count, &part.counts) {
        double blocks = (double)count->amount.blocks;

        outcome.blocks[count->stack] += blocks;
        outcome.old_blocks[count->stack] += count->born_last <= 30 ? blocks : 0;
        outcome.linked += count->evidence == EVIDENCE_LINKED ? blocks : 0;
    }
    array_free(&part.counts);
    scan(heap, &outcome);
    array_free(&heap->leaked);
    survivors_free(heap->survivors);
    free(heap);
    return outcome;
}

enum help {
    BY_CHECKS,
    BY_SCANS,
    BY_AIMS, /* and scans; three windows in four are aimed, and so see no frees */
};

static void close_window(struct heap *heap, double weight)
{
    survivors_fingerprint(heap->survivors);
    if (heap->is_aimed)
        survivors_admit_aimed(heap->survivors, 1, WINDOW_STEPS, 0);
    else
        survivors_admit(heap->survivors, (struct sample_weight){weight, weight, weight});
    survivors_check(heap->survivors, heap->now, 1024);
}

static struct outcome simulate_with(enum help help, enum fill fill, uint64_t seed)
{
    const double weight = (help == BY_AIMS ? 4.0 : 1.0) * WINDOW_EVERY / WINDOW_STEPS;
    struct heap *heap = heap_new(fill, seed);

    if (help)
        survivors_expect_scans(heap->survivors);
    for (int i = 0; i < CACHE_BLOCKS; i++)
        replace(heap, &heap->cache[i], CACHE);
    for (int step = 0; step < STEPS; step++, heap->now += STEP_NS) {
        uint64_t draw = random_next(&heap->random);

        if (step % WINDOW_EVERY == 0) {
            heap->is_aimed = help == BY_AIMS && step / WINDOW_EVERY % 4;
            survivors_aim(heap->survivors, heap->is_aimed ? AIM_AT_SIZES : AIM_NONE);
        }
        if (step % WINDOW_EVERY == WINDOW_STEPS)
            close_window(heap, weight);
        if (help && step % (10 * WINDOW_EVERY) == 2 * WINDOW_STEPS)
            scan(heap, &(struct outcome){0});
        heap->in_window = step % WINDOW_EVERY < WINDOW_STEPS;
        if (draw % LEAK_EVERY == 0)
            leak(heap);
        else if (draw % 5 == 1)
            replace(heap, &heap->cache[(draw >> 32) % CACHE_BLOCKS], CACHE);
        else
            replace(heap, &heap->in_flight[step % IN_FLIGHT], CHURN);
    }
    /* The last window finds the process waiting for a CPU, and stands for no time but its own. */
    survivors_admit(heap->survivors, (struct sample_weight){1, 1, 1});
    return conclude(heap);
}

static struct outcome simulate(enum fill fill, uint64_t seed)
{
    return simulate_with(BY_CHECKS, fill, seed);
}

/* Windows see about 500 leaked blocks, so the sampling error is near 5%. */
static void expect_the_leak_alone(struct outcome outcome)
{
    assert_in_range(outcome.blocks[LEAK], LEAKED * 80 / 100, LEAKED * 120 / 100);
    assert_in_range(outcome.old_blocks[CHURN], 0, LEAKED / 100);
    assert_in_range(outcome.old_blocks[CACHE], 0, LEAKED / 100);
}

static void a_leak_survives_and_churn_and_a_cache_do_not(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct outcome outcome = simulate(DISTINCT, seed);

        expect_the_leak_alone(outcome);
        assert_in_range(outcome.blocks[CACHE], 0, CACHE_BLOCKS * 120 / 100);
    }
}

static void a_leak_has_witnesses_and_no_other_stack_has_any_in_its_blocks(void **state)
{
    (void)state;
    for (enum fill fill = DISTINCT; fill < FILLS; fill++) {
        struct outcome outcome = simulate_with(BY_SCANS, fill, 1);

        assert_int_equal(outcome.wrong, 0);
        assert_true(outcome.right >= LEAKED * WINDOW_STEPS / WINDOW_EVERY * 80 / 100);
        assert_in_range(outcome.witnessed, LEAKED * 80 / 100, LEAKED * 120 / 100);
        assert_in_range(outcome.blocks[LEAK], LEAKED * 80 / 100, LEAKED * 120 / 100);
        if (fill == REWRITTEN || fill == LATE)
            assert_true(outcome.proved < outcome.right / 4);
        else
            assert_int_equal(outcome.proved, outcome.right);
    }
}

/* The other windows see a quarter of these blocks. */
static void aimed_windows_add_witnesses_and_leave_their_total_weight(void **state)
{
    static const enum fill fills[] = {DISTINCT, COUNTED, HEAD_ONLY, UNTOUCHED};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(fills); i++) {
        struct outcome outcome = simulate_with(BY_AIMS, fills[i], 1);

        assert_int_equal(outcome.wrong, 0);
        assert_true(outcome.right >= LEAKED * WINDOW_STEPS / WINDOW_EVERY * 80 / 100);
        assert_in_range(outcome.witnessed, LEAKED * 80 / 100, LEAKED * 120 / 100);
    }
}

static void blocks_that_exact_tracing_has_left_are_witnesses_at_once(void **state)
{
    struct heap *heap = heap_new(DISTINCT, 1);
    struct survivor_copies copies = {0};

    (void)state;
    for (int i = 0; i < 100; i++) {
        struct seen_block block = block_at(heap, allocate(heap, LEAK), LEAK);

        block.time = NS_PER_S;
        survivors_adopt(heap->survivors, &block);
    }
    /* A scan that began after their births, and before their adoption. */
    survivors_copy(heap->survivors, (struct scan_start){NS_PER_S / 2, 1}, &copies);
    assert_int_equal(copies.list.count, 100);
    array_free(&copies.list);
    heap->now = 2 * NS_PER_S;
    assert_int_equal(conclude(heap).proved, 100);
}

static void a_node_survives_being_linked_into_a_list(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct outcome outcome = simulate(LINKED, seed);

        expect_the_leak_alone(outcome);
        assert_true(outcome.linked > 0);
    }
}

static void a_block_reused_with_the_same_contents_is_no_survivor(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        expect_the_leak_alone(simulate(IDENTICAL, seed));
}

/* A small cache is replaced in each window, and one block leaks. */
static void watch_turnover(struct heap *heap)
{
    heap->in_window = true;
    for (int i = 0; i < 40; i++)
        replace(heap, &heap->cache[i], CACHE);
    leak(heap);
    survivors_fingerprint(heap->survivors);
    survivors_admit(heap->survivors, (struct sample_weight){1, 1, 1});
}

/* Its contents happen to be the same at the check, though those of its dead seldom are. */
static void a_block_of_a_stack_that_windows_catch_must_outlive_one(void **state)
{
    (void)state;
    struct heap *heap = heap_new(DISTINCT, 1);
    for (int window = 0; window < 10; window++, heap->now += NS_PER_S / 4) {
        watch_turnover(heap);
        survivors_check(heap->survivors, heap->now, 1024);
    }
    heap->now += NS_PER_S;
    survivors_check(heap->survivors, heap->now, 1024);

    struct outcome outcome = conclude(heap);
    assert_int_equal(outcome.blocks[CACHE], 0);
    assert_int_equal(outcome.blocks[LEAK], 10);
}

static void a_free_from_before_a_blocks_birth_does_not_end_it(void **state)
{
    struct heap *heap = heap_new(DISTINCT, 1);
    struct seen_block freed;

    (void)state;
    heap->now = NS_PER_S;
    struct seen_block block = block_at(heap, 1, LEAK);
    survivors_adopt(heap->survivors, &block);
    survivors_note_free(heap->survivors, address_of(1), heap->now - 1, &freed);
    assert_int_equal(survivors_count(heap->survivors), 1);
    survivors_note_free(heap->survivors, address_of(1), heap->now + 1, &freed);
    assert_int_equal(survivors_count(heap->survivors), 0);
    conclude(heap);
}

static void thinning_bounds_the_table_and_keeps_each_stacks_total(void **state)
{
    enum {
        MANY = 500000,
        EVERY = 5000
    };
    struct heap *heap = heap_new(DISTINCT, 1);

    (void)state;
    for (uint32_t slot = 0; slot < MANY; slot++) {
        struct seen_block block = block_at(heap, slot, slot % EVERY ? CACHE : LEAK);

        survivors_adopt(heap->survivors, &block);
    }
    assert_in_range(survivors_count(heap->survivors), 1, MANY / 20);
    heap->now = NS_PER_S;
    while (survivors_check(heap->survivors, heap->now, 1024))
        continue;

    struct outcome outcome = conclude(heap);
    assert_in_range(outcome.blocks[CACHE], MANY * 90 / 100, MANY * 110 / 100);
    assert_int_equal(outcome.blocks[LEAK], MANY / EVERY);
}

static void the_share_that_is_seen_allows_for_the_time_since_the_last_plain_window(void **state)
{
    struct heap *heap = heap_new(DISTINCT, 1);

    (void)state;
    heap->in_window = true;
    for (int i = 0; i < 10; i++)
        leak(heap);
    survivors_admit(heap->survivors, (struct sample_weight){100, 100, 100});
    survivors_admit_aimed(heap->survivors, 1, 90, 9);
    assert_float_equal(survivors_seen_share(heap->survivors), 0.01, 1e-6);
    conclude(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_survives_and_churn_and_a_cache_do_not),
        cmocka_unit_test(a_leak_has_witnesses_and_no_other_stack_has_any_in_its_blocks),
        cmocka_unit_test(aimed_windows_add_witnesses_and_leave_their_total_weight),
        cmocka_unit_test(the_share_that_is_seen_allows_for_the_time_since_the_last_plain_window),
        cmocka_unit_test(blocks_that_exact_tracing_has_left_are_witnesses_at_once),
        cmocka_unit_test(a_node_survives_being_linked_into_a_list),
        cmocka_unit_test(a_block_reused_with_the_same_contents_is_no_survivor),
        cmocka_unit_test(a_block_of_a_stack_that_windows_catch_must_outlive_one),
        cmocka_unit_test(a_free_from_before_a_blocks_birth_does_not_end_it),
        cmocka_unit_test(thinning_bounds_the_table_and_keeps_each_stacks_total),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
