/* Which sizes windows are aimed at, given the kinds of block in a series of scans. */
#include "trace/estimate/growing_kinds.h"
#include "tests/support/scratch.h"

#define SCANS 6

struct series {
    uint64_t size;
    bool is_lost;
    uint64_t blocks[SCANS];
    uint64_t witnesses[SCANS];
};

/* Scans are a second apart, and windows see one allocation in a hundred. */
static void follow(struct growing_kinds *growing, const struct series *kinds, size_t count,
                   struct size_range *sizes)
{
    for (size_t scan = 0; scan < SCANS; scan++) {
        struct traced_blocks scanned = {0};

        for (const struct series *kind = kinds; kind < kinds + count; kind++)
            *array_add(&scanned.kinds) =
                (struct found_kind){.key = FIRST_KIND_KEY + (uint32_t)(kind - kinds),
                                    .is_lost = kind->is_lost,
                                    .total = {kind->blocks[scan], kind->blocks[scan] * kind->size},
                                    .smallest = kind->size,
                                    .largest = kind->size,
                                    .witnesses = {kind->witnesses[scan]}};
        growing_kinds_update(growing, &scanned, scan * NS_PER_S, 0.01, sizes);
        array_free(&scanned.kinds);
    }
}

static void only_a_kind_that_grows_without_new_witnesses_is_aimed_at(void **state)
{
    static const struct series kinds[] = {
        {1000, true, {10, 20, 30, 40, 50, 60}, {0}},
        {100, false, {100, 200, 300, 400, 500, 600}, {0, 5, 10, 15, 20, 25}},
        /* Its witnesses are from before its growth. */
        {400, false, {100, 120, 140, 160, 180, 200}, {50, 50, 50, 50, 50, 50}},
        {3000, false, {10, 11, 12, 13, 10, 11}, {0}},
        {16, true, {10, 20, 30, 40, 50, 60}, {0}},
    };
    struct growing_kinds growing = {0};
    struct size_range sizes[AIMED_RANGES];

    (void)state;
    follow(&growing, kinds, COUNT_OF(kinds), sizes);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        assert_int_equal(aim_takes_size(sizes, kinds[i].size), i == 0 || i == 2);
        assert_int_equal(table_find(&growing.well_sampled, FIRST_KIND_KEY + i) != NULL, i == 1);
    }
    /* jemalloc gives 1,024 bytes for 897. */
    assert_true(aim_takes_size(sizes, 1000 * 897 / 1024));
    /* A request for 700 bytes could take the address of a block of 768 unseen. */
    assert_true(aim_takes_size(sizes, 768));
    assert_false(aim_takes_every_request_for(sizes, 768));
    assert_true(aim_takes_every_request_for(sizes, 1000));
    assert_true(aim_takes_every_request_for(sizes, 400));
    growing_kinds_free(&growing);
}

static void a_first_scan_aims_at_many_lost_blocks_until_a_second_shows_no_gain(void **state)
{
    static const struct found_kind kinds[] = {
        {.key = FIRST_KIND_KEY,
         .is_lost = true,
         .total = {500, 32000},
         .smallest = 64,
         .largest = 64},
        {.key = FIRST_KIND_KEY + 1,
         .is_lost = true,
         .total = {9, 9000},
         .smallest = 1000,
         .largest = 1000},
        {.key = FIRST_KIND_KEY + 2, .total = {500, 2000000}, .smallest = 4000, .largest = 4000},
    };
    struct traced_blocks scanned = {0};
    struct growing_kinds growing = {0};
    struct size_range sizes[AIMED_RANGES];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        *array_add(&scanned.kinds) = kinds[i];
    for (uint64_t scan = 0; scan < 2; scan++) {
        assert_false(growing_kinds_update(&growing, &scanned, scan * NS_PER_S, 0.01, sizes));
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            assert_int_equal(aim_takes_size(sizes, kinds[i].largest), !scan && i < 2);
    }
    array_free(&scanned.kinds);
    growing_kinds_free(&growing);
}

static void many_lesser_kinds_are_aimed_at_until_they_have_witnesses_together(void **state)
{
    (void)state;
    for (uint64_t seen = 0; seen < 2; seen++) {
        struct series kinds[20];
        struct growing_kinds growing = {0};
        struct size_range sizes[AIMED_RANGES];

        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            kinds[i] = (struct series){
                1000 + 16 * i, true, {10, 20, 30, 40, 50, 60}, {[SCANS - 1] = i % 3 ? 0 : seen}};
        follow(&growing, kinds, COUNT_OF(kinds), sizes);
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            assert_int_equal(aim_takes_every_request_for(sizes, kinds[i].size), !seen);
        growing_kinds_free(&growing);
    }
}

static void blocks_that_pass_to_another_holder_are_no_growth(void **state)
{
    static const struct series kinds[] = {{64, false, {100, 200, 300, 400, 500, 600}, {0}},
                                          {64, false, {600, 500, 400, 300, 200, 100}, {0}}};
    struct growing_kinds growing = {0};
    struct size_range sizes[AIMED_RANGES];

    (void)state;
    follow(&growing, kinds, COUNT_OF(kinds), sizes);
    assert_false(aim_takes_size(sizes, 64));
    growing_kinds_free(&growing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_kind_that_grows_without_new_witnesses_is_aimed_at),
        cmocka_unit_test(a_first_scan_aims_at_many_lost_blocks_until_a_second_shows_no_gain),
        cmocka_unit_test(many_lesser_kinds_are_aimed_at_until_they_have_witnesses_together),
        cmocka_unit_test(blocks_that_pass_to_another_holder_are_no_growth),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
