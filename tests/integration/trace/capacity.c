/* What memtrace holds, and what it says when it can hold no more. */
#include "tests/support/harness.h"

#include "trace/kernel/block_tables.h"

#include <bpf/bpf.h>

static struct trace *trace_volume(struct test *test, const char *scenario, long amount,
                                  const char *const *options)
{
    test_setenv(test, "AMOUNT", test_format(test, "%ld", amount));
    return trace_start(test, WORDS(target_path(test, "volume"), scenario), options);
}

static void two_hundred_thousand_stacks_are_held(struct test *test)
{
    struct trace *trace = trace_volume(test, "many_stacks", 200000, WORDS("-q"));

    trace_finish(trace);
    assert_nothing_lost(trace);
    struct folded *live = folded_view(trace, "live", "requested");
    assert_int_equal(live->lines.count, 200000);
    assert_sum(live, "_start;*;many_stacks;d0;*", 200000 * 24);
    /* 199,999 is 0606477 in octal. */
    assert_sum(live, "*;many_stacks;d0;d7;d7;d4;d6;d0;d6;d0", 24);
}

static void assert_blocks_held(struct test *test, long blocks, const char *const *options)
{
    struct trace *trace = trace_volume(test, "many_blocks", blocks, options);

    trace_finish(trace);
    assert_nothing_lost(trace);
    assert_int_equal(trace_total(trace, "live_blocks"), blocks);
    assert_ledger(trace);
}

static void two_million_blocks_are_held(struct test *test)
{
    assert_blocks_held(test, 2000000, NULL);
}

static void ten_million_blocks_are_held_with_max_blocks(struct test *test)
{
    test_is_long();
    assert_blocks_held(test, 10000000, WORDS("--max-blocks", "10000000"));
}

/* They fill two maps of 65,536 blocks, and go on into a third. */
static void the_table_of_a_quiet_process_grows_with_its_blocks(struct test *test)
{
    test->heap = NULL;
    test_setenv(test, "AMOUNT", "136000");

    struct child *target = child_start(test, WORDS(target_path(test, "volume"), "slow_blocks"));
    target_await(target);

    struct trace *trace = trace_attach(test, target, WORDS("--budget", "50%"));
    target_resume(target);
    trace_finish(trace);
    assert_string_equal(document_modes(test, trace->summary), "exact");
    assert_nothing_lost(trace);
    assert_int_equal(trace_total(trace, "live_blocks"), 136000 / 8 * 7);
    assert_ledger(trace);
}

static bool count_and_remove(const void *key, const void *value, void *count)
{
    (void)key;
    (void)value;
    return ++*(int *)count;
}

static bool go_on(void *count)
{
    return count;
}

/* Gives the map's capacity. */
static uint32_t put_a_block(int map)
{
    struct bpf_map_info info = {0};
    uint32_t length = sizeof(info);

    assert_int_equal(
        bpf_map_update_elem(map, &(struct block_key){(__u64)map, 1}, &(struct block){0}, 0), 0);
    assert_int_equal(bpf_obj_get_info_by_fd(map, &info, &length), 0);
    return info.max_entries;
}

static void a_grown_table_has_room_for_max_blocks_and_is_read_whole(struct test *test)
{
    struct kernel_options options = {.max_counters = 1, .max_blocks = 3000000, .is_small = true};
    struct kernel kernel = {0};
    struct error error;
    int count = 0;

    (void)test;
    assert_int_equal(kernel_load(&kernel, &options, &error), 0);

    uint32_t room = put_a_block(kernel.maps[MAP_BLOCKS]);
    for (uint32_t i = 0; i < ADDED_BLOCK_MAPS; i++) {
        block_tables_grow(&kernel);
        kernel_await_growth(&kernel);
        assert_int_equal(kernel.blocks.added_count, i);
        assert_in_range(kernel.control->blocks_alarm, 1, room - SPARE_BLOCKS);
        kernel.control->blocks_alarm = UINT64_MAX;
        block_tables_grow(&kernel);
        kernel_await_growth(&kernel);
        room += put_a_block(kernel.blocks.added[i]);
    }
    assert_int_equal(room, options.max_blocks);

    /* The second scan finds nothing. */
    struct map_scan scan = {sizeof(struct block_key), kernel.block_bytes, count_and_remove, go_on,
                            &count};
    kernel.control->blocks = 1 + ADDED_BLOCK_MAPS;
    for (int round = 0; round < 2; round++) {
        assert_int_equal(block_tables_scan(&kernel, &scan), 0);
        assert_int_equal(count, 1 + ADDED_BLOCK_MAPS);
        assert_int_equal(kernel.control->blocks, 0);
    }
    kernel_unload(&kernel);
}

static void past_capacity_every_report_says_what_was_lost(struct test *test)
{
    struct trace *trace = trace_volume(test, "many_blocks", 20000, WORDS("--max-blocks", "1000"));

    trace_finish(trace);
    int64_t held = trace_total(trace, "live_blocks");
    assert_in_range(held, 1000, 19999);
    assert_int_equal(document_number(trace->summary, "losses.blocks"), 20000 - held);
    assert_sum(folded_view(trace, "live", "count"), "*;many_blocks", held);
    assert_sum(folded_view(trace, "alloc", "count"), "*;many_blocks", 20000);

    json_t *lines = document_lines(test, trace->json_path);
    size_t lines_with_loss = 0;
    for (size_t i = 0; i < json_array_size(lines); i++)
        lines_with_loss +=
            !!json_object_get(json_object_get(json_array_get(lines, i), "losses"), "blocks");
    assert_true(lines_with_loss > 0);

    assert_contains(trace->reports, "--max-blocks");
    assert_contains(command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording)),
                    "--max-blocks");
    /* The folded format has no place for a warning, so it goes to the terminal. */
    struct child *export = child_start(
        test, WORDS(TEST_MEMTRACE, "export", trace->recording, "--format", "folded", "-o", "-"));
    child_finish(test, export);
    assert_contains(export->err, "--max-blocks");
}

/* The rounds are those of tests/targets/volume.c. */
static void assert_stacks_come_and_go(struct test *test, long rounds)
{
    struct trace *trace =
        trace_volume(test, "changing_stacks", rounds * 50000, WORDS("-q", "-i", "1s"));

    for (long round = 0; round < rounds; round++) {
        target_await(trace->target);
        trace_await_intervals(trace, 2);
        target_resume(trace->target);
    }
    trace_finish(trace);
    assert_nothing_lost(trace);
    assert_int_equal(trace_total(trace, "whole_stack_allocations"), rounds * 50000 + 2);
    /* Stacks that were idle all along still own their blocks, and are credited with their frees. */
    struct folded *live = folded_view(trace, "live", "requested");
    assert_sum(live, "*;changing_stacks;long_lived", 4000);
    assert_sum(live, "*", 4000);
}

static void stacks_that_keep_changing_do_not_fill_the_tables(struct test *test)
{
    assert_stacks_come_and_go(test, 6);
}

static void two_million_changing_stacks_do_not_fill_the_tables(struct test *test)
{
    test_is_long();
    assert_stacks_come_and_go(test, 40);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(two_hundred_thousand_stacks_are_held),
        TEST(two_million_blocks_are_held),
        TEST(ten_million_blocks_are_held_with_max_blocks),
        TEST(the_table_of_a_quiet_process_grows_with_its_blocks),
        TEST(a_grown_table_has_room_for_max_blocks_and_is_read_whole),
        TEST(past_capacity_every_report_says_what_was_lost),
        TEST(stacks_that_keep_changing_do_not_fill_the_tables),
        TEST(two_million_changing_stacks_do_not_fill_the_tables),
    };

    return tests_run(tests, COUNT_OF(tests));
}
