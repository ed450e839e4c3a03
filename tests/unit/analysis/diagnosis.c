/* The cause, the stack and the size that scans and their witnesses give. */
#include "tests/support/simulated_scans.h"

#define SEEDS 20
#define SECONDS 30
#define PROCESS(...) (&(struct simulated_process){.sources = __VA_ARGS__})

/* It has the leak's block size, and ten times its witnesses. */
static const struct source cache = {
    .holder = "cache", .size = 256, .at_start = 40 * MIB, .turnover = 450 * KIB, .witnesses = 10};
static const struct source leak = {
    .size = 256, .at_start = 90 * MIB, .rate = 45 * KIB, .witnesses = 1};

static void assert_near(double figure, struct range range, double truth)
{
    assert_float_equal(figure / truth, 1, 0.15);
    assert_true(range.low <= truth && truth <= range.high);
    assert_true(range.high <= 2 * range.low);
}

/* The first `count` sources are the suspects, at their true sizes, and the verdict never changes.
 */
static void assert_diagnosis(const struct simulated_process *process, enum cause cause,
                             uint32_t count, const char *words)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct simulation run = simulate(process, SECONDS, seed);

        assert_int_equal(run.leaks.diagnosis.cause, cause);
        assert_int_equal(run.leaks.entries.count, count);
        if (!strstr(run.leaks.diagnosis.summary, words))
            fail_msg("'%s' lacks '%s'", run.leaks.diagnosis.summary, words);
        for (uint32_t i = 0; i < count; i++) {
            const struct source *source = &process->sources[i];
            const struct profile_entry *own = entry_of(&run.leaks, i + 1);
            const struct profile_entry *live = entry_of(&run.live, i + 1);
            double gain = source->rate * SECONDS;

            assert_non_null(own);
            assert_near(own->suspicion.rate, own->suspicion.range, source->rate);
            assert_near((double)own->amount.actual, quantity_range(own->amount), gain);
            if (source->kind > WITNESS_ADDRESS)
                continue;
            assert_non_null(live);
            assert_near((double)live->amount.actual, quantity_range(live->amount), gain);
        }
        assert_true(run.changes <= (process->censuses || process->scan_gap > 0));
        simulation_free(&run);
    }
}

static void a_small_leak_beside_a_full_cache_is_lost(void **state)
{
    (void)state;
    assert_diagnosis(PROCESS({leak, cache}), CAUSE_LOST, 1,
                     "Memory grows by 45 KiB/s, and it is a certain leak: blocks from [p+0x10] are "
                     "never freed, and nothing points to them. 91.3 MiB are lost so far.");
}

static void three_scans_are_enough_if_memory_bears_them_out(void **state)
{
    struct simulation run = simulate(PROCESS({leak, cache}, .scan_gap = 12), SECONDS, 1);

    (void)state;
    assert_int_equal(run.leaks.diagnosis.cause, CAUSE_LOST);
    assert_int_equal(run.leaks.entries.count, 1);
    assert_float_equal((double)entry_of(&run.live, 1)->amount.actual / leak.rate, SECONDS, 1);
    simulation_free(&run);
}

static void a_table_that_is_rewritten_is_retained_by_its_holder(void **state)
{
    const struct source table = {
        .holder = "sessions", .size = 256, .rate = MIB, .witnesses = 3, .kind = WITNESS_ADDRESS};

    (void)state;
    assert_diagnosis(PROCESS({table, cache}), CAUSE_RETAINED, 1,
                     "still held through `sessions`. The growth is not slowing.");
}

static void what_only_a_stale_pointer_may_hold_is_only_possibly_retained(void **state)
{
    const struct source list = {
        .holder = PERHAPS_REGISTER_FRAME, .size = 128, .rate = MIB, .witnesses = 3};
    struct simulation run = simulate(PROCESS({list, cache}), SECONDS, 1);

    (void)state;
    assert_int_equal(run.leaks.diagnosis.confidence, CONFIDENCE_POSSIBLE);
    assert_non_null(strstr(run.leaks.diagnosis.summary, "and then they are lost."));
    simulation_free(&run);
}

static void a_buffer_grows_as_it_is_filled_and_not_when_it_doubles(void **state)
{
    const struct source buffer = {.holder = "history",
                                  .at_start = 20 * MIB,
                                  .rate = 700 * KIB,
                                  .witnesses = 20,
                                  .kind = WITNESS_TOUCH};

    (void)state;
    assert_diagnosis(PROCESS({buffer, cache}), CAUSE_RETAINED, 1, "blocks that [p+0x10] fills");
}

static void sizes_without_a_witness_go_to_the_stack_whose_sizes_vary(void **state)
{
    struct source varied = {.size = 32, .sizes = 60, .rate = MIB, .witnesses = 1};

    (void)state;
    assert_diagnosis(PROCESS({varied, cache}), CAUSE_LOST, 1, "certain leak");
    /* No one size is a twentieth of the growth, and three scans show no pattern in any. */
    varied.holder = "table";
    assert_diagnosis(PROCESS({varied, cache}, .scan_gap = 12), CAUSE_RETAINED, 1, "`table`");
}

static void a_second_leak_is_named_too(void **state)
{
    const struct source large = {
        .holder = "blobs", .size = 256 * KIB, .rate = 2 * MIB, .witnesses = 4};
    const struct source arenas = {
        .part = PART_MAPPINGS, .rate = 500 * KIB, .witnesses = 1, .kind = WITNESS_MAPPING};

    (void)state;
    assert_diagnosis(PROCESS({large, arenas, cache}), CAUSE_RETAINED, 2,
                     "Besides, mappings from [p+0x20] grow by 500 KiB/s.");
    assert_diagnosis(PROCESS({arenas, cache}), CAUSE_MAPPINGS, 1, "are never unmapped");
}

static void blocks_without_a_witness_are_not_given_to_another_stack(void **state)
{
    const struct source unseen = {.size = 64 * KIB, .rate = MIB};
    struct simulation run = simulate(PROCESS({leak, unseen}), SECONDS, 1);

    (void)state;
    assert_int_equal(run.leaks.entries.items->suspicion.evidence, EVIDENCE_NO_STACK);
    assert_float_equal(entry_of(&run.leaks, 1)->suspicion.rate, leak.rate, KIB);
    assert_non_null(strstr(run.leaks.diagnosis.summary, "blocks of 65536 B are never freed"));
    simulation_free(&run);
}

/* The last source's witnesses are false, and have as much weight as a real second leak's. */
static void a_stack_whose_addresses_a_leak_takes_over_is_no_suspect(void **state)
{
    const struct source often_seen = {.size = 256, .rate = MIB, .witnesses = 2};
    struct source busy = {.size = 256, .turnover = 200 * KIB, .witnesses = 0.05, .churn = 90 * MIB};

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct simulation run = simulate(PROCESS({often_seen, busy}), SECONDS, seed);

        assert_int_equal(run.leaks.entries.count, 1);
        assert_non_null(entry_of(&run.leaks, 1));
        simulation_free(&run);
    }
    busy.kind = WITNESS_ADDRESS;
    busy.witnesses = 5;

    struct simulation run = simulate(PROCESS({{.size = 256, .rate = MIB}, busy}), SECONDS, 1);
    assert_null(entry_of(&run.leaks, 2));
    simulation_free(&run);
}

static void two_witnesses_of_a_busy_stack_give_way_to_one_that_makes_such_blocks(void **state)
{
    const struct source table = {.holder = "table",
                                 .size = 32,
                                 .sizes = 12,
                                 .rate = 300 * KIB,
                                 .witnesses = 0.5,
                                 .stray = 2,
                                 .strays = 2};
    const struct source busy = {.size = 208, .churn = 90 * MIB};

    (void)state;
    for (uint64_t seed = 0; seed < 2ULL * SEEDS; seed++) {
        struct simulation run = simulate(PROCESS({table, busy}), SECONDS, seed);

        assert_non_null(entry_of(&run.leaks, 1));
        assert_null(entry_of(&run.leaks, 2));
        simulation_free(&run);
    }
}

static void one_lost_block_accuses_neither_a_cache_nor_a_busy_stack(void **state)
{
    const struct source unseen = {.size = 256, .rate = 45 * KIB, .stray = 2, .strays = 1};
    const struct source innocents[] = {cache, {.size = 256, .churn = 90 * MIB}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(innocents); i++) {
        struct simulation run = simulate(PROCESS({unseen, innocents[i]}), SECONDS, 1);

        assert_int_equal(run.leaks.diagnosis.cause, CAUSE_LOST);
        assert_null(entry_of(&run.leaks, 2));
        simulation_free(&run);
    }
}

static void a_few_of_its_old_addresses_among_the_lost_do_not_accuse_a_cache(void **state)
{
    const struct source unseen = {
        .size = 256, .rate = 45 * KIB, .stray = 2, .strays = 7, .stray_kind = WITNESS_ADDRESS};
    struct simulation run = simulate(PROCESS({unseen, cache}), SECONDS, 1);

    (void)state;
    assert_int_equal(run.leaks.diagnosis.cause, CAUSE_LOST);
    assert_null(entry_of(&run.leaks, 2));
    simulation_free(&run);
}

static void small_blocks_without_a_stack_are_in_the_live_heap(void **state)
{
    const struct source unseen = {.size = 1280, .rate = MIB};
    struct simulation run = simulate(PROCESS({leak, unseen}), SECONDS, 1);

    (void)state;
    assert_near((double)run.live.total.actual, quantity_range(run.live.total),
                (leak.rate + unseen.rate) * SECONDS);
    simulation_free(&run);
}

static void a_share_that_rests_on_few_witnesses_has_a_range_that_holds_the_truth(void **state)
{
    const struct source caller = {.size = 256, .rate = 100 * KIB, .witnesses = 0.4};
    unsigned held = 0;

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct simulation run = simulate(PROCESS({caller, caller}), SECONDS, seed);
        const struct profile_entry *own = entry_of(&run.live, 1);
        struct range share =
            quantity_share_range(own->amount, run.live.total, profile_share(&run.live, own));

        held += share.low <= 0.5 && 0.5 <= share.high;
        simulation_free(&run);
    }
    assert_in_range(held, SEEDS * 8 / 10, SEEDS);
}

static void a_cache_in_the_same_kind_gives_way_to_what_lasts(void **state)
{
    const struct source kept = {.holder = "keys", .size = 16, .rate = 20 * KIB, .witnesses = 1};
    const struct source replaced = {
        .holder = "keys", .size = 16, .turnover = 90 * KIB, .witnesses = 4, .is_fleeting = true};

    (void)state;
    /* One of these ends with a scan that has the cache's witnesses. */
    for (int seconds = SECONDS - 6; seconds <= SECONDS; seconds += 2) {
        struct simulation run = simulate(PROCESS({kept, replaced}), seconds, 1);

        assert_int_equal(run.leaks.entries.count, 1);
        assert_non_null(entry_of(&run.leaks, 1));
        simulation_free(&run);
    }
}

static void callers_that_each_leak_seldom_do_not_discredit_each_other(void **state)
{
    const struct source caller = {
        .size = 256, .rate = 100 * KIB, .witnesses = 0.12, .churn = 90 * MIB};

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct simulation run = simulate(PROCESS({caller, caller, caller, caller}), SECONDS, seed);

        for (uint32_t i = 0; i < MOST_SOURCES; i++)
            assert_true(*run.seen[i] < 4 || entry_of(&run.leaks, i + 1));
        simulation_free(&run);
    }
}

static void assert_says(const struct simulated_process *process, enum cause cause,
                        const char *words)
{
    struct simulation run = simulate(process, SECONDS, 1);

    if (!strstr(run.leaks.diagnosis.summary, words))
        fail_msg("'%s' lacks '%s'", run.leaks.diagnosis.summary, words);
    assert_int_equal(run.leaks.diagnosis.cause, cause);
    simulation_free(&run);
}

static void a_leak_without_a_witness_gets_a_hint_from_its_size(void **state)
{
    const struct source rare = {.size = 2056, .rate = MIB, .churn = 50 * MIB};
    const struct source other = {.size = 512, .churn = 500 * MIB};

    (void)state;
    assert_says(PROCESS({rare, other}), CAUSE_LOST, "Other blocks of that size come from [p+0x10]");
}

static void leaked_blocks_that_a_stale_pointer_holds_are_lost_like_the_rest(void **state)
{
    const struct source chained = {.holder = MOVED_FRAME, .size = 256, .rate = MIB, .witnesses = 3};

    (void)state;
    assert_says(PROCESS({chained, leak}), CAUSE_LOST, "likely leak: blocks from [p+0x10]");
}

static void fragmentation_comes_with_the_leak_that_pins_it(void **state)
{
    const struct source pins = {.size = 64, .rate = 800, .witnesses = 1};
    const struct source holes = {.part = PART_FREE, .rate = 800 * KIB};

    (void)state;
    assert_diagnosis(PROCESS({pins, holes, cache}), CAUSE_FRAGMENTATION, 1,
                     "pinned by blocks from [p+0x10] that leak by 800 B/s");
    /* The last scan is at 29.6 s. */
    assert_diagnosis(PROCESS({holes, cache}), CAUSE_FRAGMENTATION, 0, "keeps 23.1 MiB");
}

static void what_comes_during_a_slow_census_is_no_fragmentation(void **state)
{
    const struct source fast = {.size = 256, .rate = MIB, .witnesses = 1};
    struct simulation run = simulate(PROCESS({fast}, .lag = 0.6), SECONDS, 1);

    (void)state;
    assert_int_equal(run.leaks.diagnosis.cause, CAUSE_LOST);
    assert_int_equal(run.changes, 0);
    simulation_free(&run);
}

static void blocks_that_are_not_written_are_said_to_be_missing_from_rss(void **state)
{
    const struct source sparse = {.size = 64 * KIB, .rate = MIB, .witnesses = 3, .unwritten = 0.75};

    (void)state;
    assert_says(PROCESS({sparse}), CAUSE_LOST, "so RSS grows by only 260 KiB/s.");

    const struct source slow = {.size = 64, .rate = 800, .witnesses = 1};
    const struct source spare = {
        .holder = "buffers", .size = 64 * KIB, .at_start = 9 * MIB, .unwritten = 1};
    struct simulation run = simulate(PROCESS({slow, spare}), SECONDS, 1);
    assert_int_equal(run.leaks.diagnosis.cause, CAUSE_LOST);
    assert_null(strstr(run.leaks.diagnosis.summary, "written"));
    simulation_free(&run);
}

static void what_only_moves_or_has_a_fixed_size_is_no_growth(void **state)
{
    const struct source drained = {
        .holder = "queue", .size = 256, .at_start = 40 * MIB, .rate = -MIB};
    const struct source filled = {.holder = "table", .size = 256, .rate = MIB, .witnesses = 3};
    const struct source array = {
        .part = PART_MAPPINGS, .rate = 8 * KIB, .witnesses = 2, .kind = WITNESS_TOUCH};
    const struct source old_losses = {.size = 256, .at_start = 2 * MIB};

    (void)state;
    assert_diagnosis(PROCESS({drained, filled}), CAUSE_NONE, 0, "Memory does not grow.");

    /* RSS grows, since the holes do not fit, and so the windows suspect the new entries. */
    const struct source larger = {.holder = "queue", .size = 2048, .rate = MIB, .witnesses = 9};
    const struct source holes = {.part = PART_FREE, .rate = MIB};
    assert_diagnosis(PROCESS({holes, drained, larger}, .scan_gap = 5), CAUSE_FRAGMENTATION, 0,
                     "fragmentation");
    assert_diagnosis(PROCESS({array, cache}), CAUSE_NONE, 0, "has grown by only");
    assert_diagnosis(PROCESS({old_losses, cache}), CAUSE_NONE, 0,
                     "2.00 MiB that nothing points to, but no more is being lost");
}

static void a_cache_that_has_filled_is_no_suspect(void **state)
{
    struct source warm = {
        .holder = "cache", .size = 1024, .rate = MIB, .until = 10, .witnesses = 5};
    struct simulation run = simulate(PROCESS({warm}), SECONDS, 1);

    (void)state;
    assert_int_equal(run.leaks.diagnosis.cause, CAUSE_NONE);
    assert_int_equal(run.leaks.entries.count, 0);
    assert_int_equal(run.changes, 1);
    simulation_free(&run);
    warm.until = 16;
    assert_says(PROCESS({warm}), CAUSE_NONE, "but not in the last");
}

static void a_full_cache_that_drifts_is_no_suspect(void **state)
{
    struct source entries = {
        .holder = "entries", .size = 600, .sizes = 40, .at_start = 13 * MIB, .drift = 7};
    const struct source extra = {.holder = "entries", .size = 64, .rate = 30 * KIB, .witnesses = 1};
    unsigned mistaken = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct simulation run = simulate(PROCESS({entries}), SECONDS, seed);

        mistaken += run.leaks.diagnosis.cause != CAUSE_NONE || run.changes;
        simulation_free(&run);
    }
    /* Once in a while, a random walk gets three standard deviations away. */
    assert_in_range(mistaken, 0, 3);

    struct simulation run = simulate(PROCESS({extra, entries}), SECONDS, 1);
    assert_int_equal(run.leaks.entries.items->stack->id, 1);
    simulation_free(&run);
}

static void censuses_give_the_stack_and_size_and_a_whole_scan_the_cause(void **state)
{
    struct source other = leak;

    (void)state;
    other.size = 512;
    assert_diagnosis(PROCESS({other, cache}, .censuses = 99), CAUSE_RETAINED, 1,
                     "they may be lost or still held");
    assert_diagnosis(PROCESS({other, cache}, .censuses = 3), CAUSE_LOST, 1, "a likely leak");

    /* One lost block does not make a leak of a table with its size. */
    const struct source table = {.holder = "table", .size = 256, .rate = MIB, .witnesses = 3};
    const struct source once = {.size = 256, .at_start = 256, .turnover = 8, .witnesses = 0.3};
    assert_says(PROCESS({table, once}, .censuses = 3), CAUSE_RETAINED, "blocks from [p+0x10]");

    /* To a census, the cache's blocks look like the leak's. */
    struct simulation run = simulate(PROCESS({leak, cache}, .censuses = 3), SECONDS, 1);
    assert_int_equal(run.leaks.diagnosis.cause, CAUSE_LOST);
    assert_int_equal(run.leaks.entries.count, 1);
    assert_non_null(entry_of(&run.leaks, 1));
    simulation_free(&run);
}

static void a_leak_is_named_beside_far_faster_growth(void **state)
{
    const struct source table = {.holder = "table", .size = 4096, .rate = 9 * MIB, .witnesses = 5};
    struct source unseen = leak;

    (void)state;
    unseen.witnesses = 0;

    struct simulation run = simulate(PROCESS({table, unseen}), SECONDS, 1);
    assert_non_null(strstr(run.leaks.diagnosis.summary, "blocks of 256 B leak by 45 KiB/s"));
    simulation_free(&run);
}

static void growth_in_no_known_part_is_unexplained(void **state)
{
    const struct source unread = {.part = PART_UNREAD, .rate = MIB};

    (void)state;
    assert_diagnosis(PROCESS({unread, cache}), CAUSE_UNEXPLAINED, 0,
                     "Memory grows by 1.0 MiB/s, and this run cannot explain why.");
}

static void a_path_is_one_word_in_the_next_command(void **state)
{
    static const char *const rows[][2] = {{"run/a-1.db", "run/a-1.db"},
                                          {"my run's.db", "'my run'\\''s.db'"},
                                          {"$(x)\n", "$'\\x24\\x28x\\x29\\x0a'"},
                                          {"", "''"}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *word = text_shell_word(rows[i][0]);

        assert_string_equal(word, rows[i][1]);
        free(word);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_leak_beside_a_full_cache_is_lost),
        cmocka_unit_test(three_scans_are_enough_if_memory_bears_them_out),
        cmocka_unit_test(a_table_that_is_rewritten_is_retained_by_its_holder),
        cmocka_unit_test(what_only_a_stale_pointer_may_hold_is_only_possibly_retained),
        cmocka_unit_test(a_buffer_grows_as_it_is_filled_and_not_when_it_doubles),
        cmocka_unit_test(sizes_without_a_witness_go_to_the_stack_whose_sizes_vary),
        cmocka_unit_test(a_second_leak_is_named_too),
        cmocka_unit_test(blocks_without_a_witness_are_not_given_to_another_stack),
        cmocka_unit_test(a_stack_whose_addresses_a_leak_takes_over_is_no_suspect),
        cmocka_unit_test(two_witnesses_of_a_busy_stack_give_way_to_one_that_makes_such_blocks),
        cmocka_unit_test(one_lost_block_accuses_neither_a_cache_nor_a_busy_stack),
        cmocka_unit_test(a_few_of_its_old_addresses_among_the_lost_do_not_accuse_a_cache),
        cmocka_unit_test(small_blocks_without_a_stack_are_in_the_live_heap),
        cmocka_unit_test(a_share_that_rests_on_few_witnesses_has_a_range_that_holds_the_truth),
        cmocka_unit_test(a_cache_in_the_same_kind_gives_way_to_what_lasts),
        cmocka_unit_test(callers_that_each_leak_seldom_do_not_discredit_each_other),
        cmocka_unit_test(a_leak_without_a_witness_gets_a_hint_from_its_size),
        cmocka_unit_test(leaked_blocks_that_a_stale_pointer_holds_are_lost_like_the_rest),
        cmocka_unit_test(blocks_that_are_not_written_are_said_to_be_missing_from_rss),
        cmocka_unit_test(what_comes_during_a_slow_census_is_no_fragmentation),
        cmocka_unit_test(fragmentation_comes_with_the_leak_that_pins_it),
        cmocka_unit_test(what_only_moves_or_has_a_fixed_size_is_no_growth),
        cmocka_unit_test(a_cache_that_has_filled_is_no_suspect),
        cmocka_unit_test(a_full_cache_that_drifts_is_no_suspect),
        cmocka_unit_test(censuses_give_the_stack_and_size_and_a_whole_scan_the_cause),
        cmocka_unit_test(a_leak_is_named_beside_far_faster_growth),
        cmocka_unit_test(growth_in_no_known_part_is_unexplained),
        cmocka_unit_test(a_path_is_one_word_in_the_next_command),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
