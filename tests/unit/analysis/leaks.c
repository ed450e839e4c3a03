/* What makes one stack a suspect. */
#include "tests/support/simulated_heap.h"

static const struct site pool = {.rate = 2000, .until = 0.3};
static const struct site churn = {.rate = 300, .lifetime = 0.05};

static void a_slow_leak_is_found_in_seconds(void **state)
{
    (void)state;
    assert_found((struct scene){HEAP_EXACT, 6, 0,
                                .sites = {{.rate = 5}, pool, churn, {.rate = 200, .lifetime = 1}}});
}

static void an_exact_leak_has_its_rate_and_ages(void **state)
{
    struct outcome outcome =
        outcome_of(&(struct scene){HEAP_EXACT, 3000, 0, .sites = {{.rate = 10}}}, 1);

    (void)state;
    assert_int_equal(outcome.first.evidence, EVIDENCE_COUNTED);
    assert_false(outcome.first.estimate);
    assert_float_equal(outcome.first.rate, 10 * BLOCK, 20);
    assert_float_equal(outcome.first.oldest_seconds, 3000, 5);
    assert_float_equal(outcome.first.median_seconds, 1500, 50);
}

static void pools_churn_and_filled_caches_are_no_leaks(void **state)
{
    (void)state;
    assert_clean(
        (struct scene){HEAP_EXACT, 20, 0, .sites = {pool, churn, {.rate = 100, .until = 15}}});
    assert_clean((struct scene){HEAP_EXACT, 20, 0, .sites = {{.rate = 100, .lifetime = 12}}});
    assert_clean((struct scene){HEAP_EXACT, 20, 0,
                                .sites = {{.rate = 100, .lifetime = 3, .random_lifetime = true}}});
}

static void a_cache_that_replaces_older_blocks_is_no_leak_and_hides_none(void **state)
{
    const struct site cache = {.rate = 500, .lifetime = 100, .was_full = true};

    (void)state;
    assert_clean((struct scene){HEAP_EXACT, 10, 0, .sites = {cache}});
    assert_found((struct scene){HEAP_EXACT, 10, 0, .sites = {{.rate = 5}, cache}});
}

static void a_short_run_gives_no_verdict(void **state)
{
    struct outcome outcome =
        outcome_of(&(struct scene){HEAP_EXACT, 1.5, 0, .sites = {{.rate = 100}}}, 1);

    (void)state;
    assert_int_equal(outcome.count, 0);
    assert_int_equal(outcome.search.judged, 0);
    assert_int_equal(outcome.search.too_short, 1);
}

static void sampled_growth_must_be_significant(void **state)
{
    const double weight = (double)SAMPLE_BYTES / BLOCK;
    const struct site cache = {.rate = 5, .lifetime = 5, .random_lifetime = true, .weight = weight};

    (void)state;
    assert_found((struct scene){HEAP_SAMPLED, 40, SAMPLE_BYTES,
                                .sites = {{.rate = 1, .weight = weight}, cache}});
    assert_clean((struct scene){HEAP_SAMPLED, 40, SAMPLE_BYTES, .sites = {cache}});
}

static const struct site rare_leak = {.rate = 1.25, .weight = 1600};
static const struct site stray_cache = {
    .rate = 2, .lifetime = 4, .random_lifetime = true, .weight = 20000};
#define RARE_RATE (1.25 * 1600 * BLOCK)

static void windows_find_a_leak_by_its_births(void **state)
{
    (void)state;
    assert_found((struct scene){HEAP_WINDOWED, 40, RARE_RATE, .sites = {rare_leak, stray_cache}});
    assert_clean((struct scene){HEAP_WINDOWED, 40, RARE_RATE,
                                .sites = {stray_cache, {.rate = 9, .until = 10, .weight = 9}}});
}

static void survivors_are_no_leak_unless_memory_grows(void **state)
{
    struct scene scene = {HEAP_WINDOWED, 40, 0, .sites = {rare_leak, churn}};

    (void)state;
    assert_clean(scene);
    /* 12,000 samples, of which a leak needs 20. */
    assert_float_equal(outcome_of(&scene, 1).search.one_in, 600, 30);
}

static void the_growth_of_memory_sets_a_windowed_rate(void **state)
{
    struct outcome outcome =
        outcome_of(&(struct scene){HEAP_WINDOWED, 40, 3 * RARE_RATE, .sites = {rare_leak}}, 1);

    (void)state;
    assert_true(outcome.first.from_memory);
    assert_float_equal(outcome.first.rate, 3 * RARE_RATE, 10);
}

static void large_blocks_count_only_if_they_explain_the_growth(void **state)
{
    const struct site large = {.rate = 2, .size = 1 << 20, .evidence = EVIDENCE_LARGE};
    struct outcome outcome =
        outcome_of(&(struct scene){HEAP_WINDOWED, 40, 20 * MIB, .sites = {large}}, 1);

    (void)state;
    assert_int_equal(outcome.count, 0);
    assert_float_equal(outcome.search.unexplained_rate, 20 * MIB, 100);
    outcome = outcome_of(&(struct scene){HEAP_WINDOWED, 40, 2 * MIB, .sites = {large}}, 1);
    assert_int_equal(outcome.first.evidence, EVIDENCE_LARGE);
    assert_true(outcome.search.unexplained_rate <= 0);
}

static void weak_evidence_comes_last_or_not_at_all(void **state)
{
    const struct site weak = {.rate = 5, .weight = 16000, .evidence = EVIDENCE_WEAK};
    struct outcome outcome = outcome_of(
        &(struct scene){HEAP_WINDOWED, 40, 41 * RARE_RATE, .sites = {weak, rare_leak}}, 1);

    (void)state;
    assert_int_equal(outcome.count, 2);
    assert_int_equal(outcome.stacks[1], 1);
    assert_found((struct scene){HEAP_WINDOWED, 40, RARE_RATE, .sites = {rare_leak, weak}});
}

static void stopped_time_hides_no_leak_and_lowers_no_rate(void **state)
{
    struct scene scene = {HEAP_EXACT, 300, 0, .sites = {{.rate = 100}, churn},
                          .recorded = {{100, 104}, {200, 204}}};
    struct outcome outcome = outcome_of(&scene, 1);

    (void)state;
    assert_found(scene);
    assert_float_equal(outcome.first.rate, 100 * BLOCK, 15 * BLOCK);
    assert_float_equal(outcome.first.oldest_seconds, 200, 2);
    /* Memory grows all the while, and only what it gains between start and stop counts. */
    outcome = outcome_of(&(struct scene){HEAP_WINDOWED, 300, RARE_RATE, .sites = {rare_leak},
                                         .recorded = {{100, 120}, {200, 220}}},
                         1);
    assert_float_equal(outcome.first.rate, RARE_RATE, 10);
    assert_clean((struct scene){HEAP_EXACT, 300, 0, .sites = {churn, {.rate = 50, .lifetime = 20}},
                                .recorded = {{100, 104}, {200, 204}}});

    outcome = outcome_of(
        &(struct scene){HEAP_EXACT, 300, 0, .sites = {{.rate = 100}}, .recorded = {{100, 101}}}, 1);
    assert_int_equal(outcome.search.judged, 0);
    assert_true(outcome.search.stopped);
}

static void a_leak_that_begins_late_is_found_with_its_start(void **state)
{
    static const double starts[] = {210, 270, 330, 390};
    const struct site cache = {.rate = 2, .lifetime = 60, .random_lifetime = true};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct site leak = {.rate = 1, .from = starts[i]};
        struct scene scene = {HEAP_EXACT, 600, 0, .sites = {leak, cache}};
        struct outcome outcome = outcome_of(&scene, 1);

        assert_found(scene);
        assert_float_equal((double)outcome.first.since_ns / NS_PER_S, starts[i], 20);
        assert_float_equal(outcome.first.rate, BLOCK, BLOCK / 4.0);
        leak.weight = 1024;
        assert_found((struct scene){HEAP_SAMPLED, 600, 1024 * BLOCK, .sites = {leak, cache}});
    }
    assert_found(
        (struct scene){HEAP_WINDOWED, 200, RARE_RATE,
                       .sites = {{.rate = 1.25, .weight = 1600, .from = 110}, stray_cache}});
}

static void late_bursts_and_caches_are_no_leaks(void **state)
{
    static const struct site sites[][MOST_SITES] = {
        {{.rate = 100, .from = 120, .until = 122},
         {.rate = 20, .from = 180, .until = 190},
         {.rate = 3, .from = 100, .until = 170},
         {.rate = 10, .from = 110, .lifetime = 2}},
        {{.rate = 2, .lifetime = 30},
         {.rate = 2, .lifetime = 50},
         {.rate = 3, .from = 90, .lifetime = 75},
         {.rate = 3, .from = 100, .lifetime = 15, .random_lifetime = true}},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        for (int mode = HEAP_EXACT; mode <= HEAP_WINDOWED; mode++) {
            struct scene scene = {.mode = mode, .seconds = 200, .rss_rate = RARE_RATE};

            memcpy(scene.sites, sites[i], sizeof(scene.sites));
            for (uint64_t seed = 0; seed < SEEDS; seed++)
                assert_int_equal(outcome_of(&scene, seed).stacks[0], 0);
        }
    }
}

static void a_late_leak_counts_once_it_has_lasted(void **state)
{
    (void)state;
    assert_found((struct scene){HEAP_EXACT, 40, 0, .sites = {{.rate = 9, .from = 15}}});
    assert_clean((struct scene){HEAP_EXACT, 40, 0, .sites = {{.rate = 9, .from = 33}}});
}

static void ranges_hold_the_truth_for_few_samples_and_many(void **state)
{
    static const double means[] = {3, 5, 10, 50, 400};
    struct simulation simulation = {.random = 1};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(means); i++) {
        unsigned runs = 0, held = 0;
        double width = 0;

        while (runs < 1000) {
            double time = wait_for(&simulation, means[i]);
            int64_t samples = 0;

            for (; time < 1; samples++)
                time += wait_for(&simulation, means[i]);
            if (!samples)
                continue;
            struct range range = quantity_range((struct quantity){
                .actual = 1000 * samples, .samples = samples, .variance = 1e6 * (double)samples});
            runs++;
            held += range.low <= 1000 * means[i] && 1000 * means[i] <= range.high;
            width += (range.high - range.low) / 1000 / 1000;
        }
        assert_in_range(held, 930, 1000);
        assert_true(width < 4 * sqrt(means[i]) + 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_leak_is_found_in_seconds),
        cmocka_unit_test(an_exact_leak_has_its_rate_and_ages),
        cmocka_unit_test(pools_churn_and_filled_caches_are_no_leaks),
        cmocka_unit_test(a_cache_that_replaces_older_blocks_is_no_leak_and_hides_none),
        cmocka_unit_test(a_short_run_gives_no_verdict),
        cmocka_unit_test(sampled_growth_must_be_significant),
        cmocka_unit_test(windows_find_a_leak_by_its_births),
        cmocka_unit_test(survivors_are_no_leak_unless_memory_grows),
        cmocka_unit_test(the_growth_of_memory_sets_a_windowed_rate),
        cmocka_unit_test(large_blocks_count_only_if_they_explain_the_growth),
        cmocka_unit_test(weak_evidence_comes_last_or_not_at_all),
        cmocka_unit_test(stopped_time_hides_no_leak_and_lowers_no_rate),
        cmocka_unit_test(a_leak_that_begins_late_is_found_with_its_start),
        cmocka_unit_test(late_bursts_and_caches_are_no_leaks),
        cmocka_unit_test(a_late_leak_counts_once_it_has_lasted),
        cmocka_unit_test(ranges_hold_the_truth_for_few_samples_and_many),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
