/* Large blocks that come between windows are seen where glibc gets their memory. */
#include "tests/support/modes.h"

#include "store/store.h"

#include <string.h>

#define BLOCK_BYTES (1 << 20)
#define BLOCKS 3

static const char *site_of(const struct catalog *catalog, uint32_t stack)
{
    struct calls calls = {0};

    catalog_calls(catalog, catalog_stack(catalog, stack), &calls);

    const char *site =
        calls.list.count ? catalog_name(catalog, calls.list.items[0].source.function) : "";
    array_free(&calls.list);
    return site;
}

/* The most that any epoch has of `keep_large`, among the survivors that a growth path has found. */
static struct quantity found_on_growth_paths(const struct trace *trace)
{
    struct quantity most = {0};
    struct recording_facts facts;
    struct store_reader *reader;
    struct catalog catalog;
    struct error error;

    catalog_init(&catalog);
    assert_int_equal(store_open(trace->recording, &catalog, &facts, &reader, &error), 0);
    for (const struct epoch *epoch; store_next(reader, ~0U, &epoch, &error) > 0;) {
        struct quantity sum = {0};

        array_each (part, &epoch->processes) {
            array_each (count, &part->counts) {
                if (count->metric != METRIC_SURVIVOR || count->evidence != EVIDENCE_LARGE ||
                    strcmp(site_of(&catalog, count->stack), "keep_large") != 0)
                    continue;
                sum.blocks += count->amount.blocks;
                sum.actual += count->amount.actual;
            }
        }
        most = sum.blocks > most.blocks ? sum : most;
    }
    store_reader_close(reader);
    catalog_free(&catalog);
    return most;
}

/* The program then stops growing, so no scan's measure takes the place of these survivors. */
static void assert_large_blocks_are_found(struct test *test)
{
    struct trace *trace = modal_start(
        test,
        WORDS(target_path(test, "pressure"), "keep_large", "keep_large", "keep_large", "steady"),
        windowed_mode.options);
    struct quantity found = {0};

    for (uint64_t deadline = 0; found.blocks < BLOCKS; found = found_on_growth_paths(trace)) {
        test_wait(&deadline, "large survivors");
        trace_await_intervals(trace, 2);
    }
    target_resume(trace->target);
    trace_finish(trace);
    assert_int_equal(found.blocks, BLOCKS);
    /* The break moves by less if there was room below it, which is up to glibc's padding. */
    assert_in_range(found.actual / BLOCKS, BLOCK_BYTES * 7 / 8, BLOCK_BYTES + 2 * MIN_PAGE_SIZE);
}

static void a_block_with_a_mapping_of_its_own_is_found(struct test *test)
{
    assert_large_blocks_are_found(test);
}

static void a_block_that_moves_the_break_is_found(struct test *test)
{
    test_setenv(test, "MALLOC_MMAP_MAX_", "0");
    assert_large_blocks_are_found(test);
}

static void probes_find_them_without_the_hook_on_mappings(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "mapping-searches");
    assert_large_blocks_are_found(test);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(a_block_with_a_mapping_of_its_own_is_found),
        TEST(a_block_that_moves_the_break_is_found),
        TEST(probes_find_them_without_the_hook_on_mappings),
    };

    return tests_run(tests, COUNT_OF(tests));
}
