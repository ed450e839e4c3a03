/* Leaks that are spread over many stacks. */
#include "tests/support/simulated_heap.h"

#define CALLERS 1000
#define WEIGHT 1600
#define RATE (2.0 * WEIGHT * BLOCK)

static const struct site scattered = {.rate = 2, .weight = WEIGHT, .callers = CALLERS};
static const struct site pool = {.rate = 100, .until = 0.3, .weight = WEIGHT, .callers = 20};
static const struct site cache = {
    .rate = 2, .lifetime = 4, .random_lifetime = true, .weight = 20000, .callers = CALLERS};

static void windows_find_it_beside_a_cache_behind_the_same_wrapper(void **state)
{
    (void)state;
    assert_found((struct scene){HEAP_WINDOWED, 40, RATE, .sites = {scattered, pool, cache}});
}

static void the_group_has_the_whole_rate_and_ages(void **state)
{
    const struct site leak = {.rate = 20, .size = 4096, .callers = CALLERS};
    struct suspicion found =
        outcome_of(&(struct scene){HEAP_EXACT, 40, 20 * 4096, .sites = {leak}}, 1).first;

    (void)state;
    assert_int_equal(found.group.shared_calls, 2);
    /* 533 later blocks fall on 1,000 (1 - e^-0.533) stacks. */
    assert_in_range(found.group.stacks, 413 - 50, 413 + 50);
    assert_float_equal(found.rate, found.group.rate, 1);
    assert_float_equal(found.rate, 20 * 4096, 3 * 4096);
    assert_float_equal(found.oldest_seconds, 40, 1);
    assert_float_equal(found.median_seconds, 20, 3);
}

static void sampling_finds_it(void **state)
{
    const struct site leak = {
        .rate = 2, .weight = (double)SAMPLE_BYTES / BLOCK, .callers = CALLERS};

    (void)state;
    assert_found((struct scene){HEAP_SAMPLED, 40, 2 * SAMPLE_BYTES, .sites = {leak}});
}

static void caches_with_many_callers_are_no_leak_though_memory_grows(void **state)
{
    struct site counted = {.rate = 20, .size = 4096, .random_lifetime = true, .callers = CALLERS};

    (void)state;
    assert_clean((struct scene){HEAP_WINDOWED, 40, RATE, .sites = {pool, cache}});
    /* With longer lives it is still filling, which no rule tells from a leak. */
    for (int lifetime = 2; lifetime <= 8; lifetime *= 2) {
        counted.lifetime = lifetime;
        assert_clean((struct scene){HEAP_EXACT, 40, 20 * 4096, .sites = {counted}});
    }
}

static void a_group_must_be_a_good_part_of_a_notable_growth(void **state)
{
    const struct site leak = {.rate = 5, .callers = CALLERS};

    (void)state;
    assert_clean((struct scene){HEAP_EXACT, 40, 5 * BLOCK, .sites = {leak}});
    assert_clean((struct scene){HEAP_EXACT, 40, MIB, .sites = {leak}});
}

static void growth_that_no_stack_can_be_blamed_for_is_said(void **state)
{
    /* It has not lasted long enough. */
    const struct site late = {.rate = 8, .from = 33, .weight = WEIGHT};
    struct outcome outcome =
        outcome_of(&(struct scene){HEAP_WINDOWED, 40, RATE, .sites = {late}}, 1);

    (void)state;
    assert_int_equal(outcome.count, 0);
    assert_float_equal(outcome.search.unattributed_rate, RATE, 10);
    assert_true(outcome.search.unexplained_rate <= 0);

    outcome = outcome_of(&(struct scene){HEAP_WINDOWED, 40, RATE, .sites = {scattered}}, 1);
    assert_int_equal(outcome.count, 1);
    assert_true(outcome.search.unattributed_rate <= 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_find_it_beside_a_cache_behind_the_same_wrapper),
        cmocka_unit_test(the_group_has_the_whole_rate_and_ages),
        cmocka_unit_test(sampling_finds_it),
        cmocka_unit_test(caches_with_many_callers_are_no_leak_though_memory_grows),
        cmocka_unit_test(a_group_must_be_a_good_part_of_a_notable_growth),
        cmocka_unit_test(growth_that_no_stack_can_be_blamed_for_is_said),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
