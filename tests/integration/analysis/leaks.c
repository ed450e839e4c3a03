/* The leaks view of a busy process, whose churn and cache have the leak's block size. */
#include "tests/support/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define EVERY_MODE (ATTACHED | WINDOWED | WINDOWED_WITHOUT_MULTI_LINKS | SAMPLED | AUTOMATIC)
#define INTERVAL "200ms"
/* Windows give a verdict after 5 s. */
#define WATCHED_INTERVALS 30

static struct trace *trace_busy(struct test *test, const char *const *options)
{
    bool sampled = test->heap && !strcmp(test->heap, "sampled");
    bool exact = test->heap && !strcmp(test->heap, "exact");
    /* A leak must be steady, which one at full speed is not on a loaded machine. The cache must
     * turn over within the test. */
    const char *rate = exact ? "40000" : sampled ? "100000" : "400000";
    struct child *busy = busy_start(
        test, test_join(test, WORDS("--paced", "--rate", rate, "--cache", "2000"), options));
    /* Without multi links, each window costs tenths of a second. */
    const char *budget = getenv("MEMTRACE_WITHOUT") ? "50%" : "20%";
    const char *const *effort = sampled ? WORDS("--sample-bytes", "8k") : WORDS("--budget", budget);

    return trace_attach(test, busy, test_join(test, WORDS("-i", INTERVAL), effort));
}

static size_t firm_suspects(const json_t *suspects)
{
    size_t firm = 0;

    assert_true(json_is_array(suspects));
    for (size_t i = 0; i < json_array_size(suspects); i++)
        firm += strcmp(json_string_value(json_object_get(json_array_get(suspects, i), "evidence")),
                       "weak") != 0;
    return firm;
}

/* The first firm suspect of each interval must be the leak, and so must the summary's only
 * one. Returns how many weak ones stand beside it. */
static size_t expect_firm_leak(struct test *test, const char *site, const char *const *options)
{
    struct trace *trace = trace_busy(test, options);
    const json_t *suspects = NULL;
    /* Where windows are rare, most intervals bring no news. */
    unsigned settled = SETTLED_INTERVALS * (getenv("MEMTRACE_WITHOUT") ? 5 : 1);

    for (uint64_t deadline = 0, held = 0; held < settled; test_wait(&deadline, "a verdict")) {
        trace_await_intervals(trace, 1);
        suspects = trace_latest_suspects(trace);
        held = firm_suspects(suspects) ? held + 1 : 0;
        if (held)
            assert_string_equal(stack_site(json_array_get(suspects, 0)), site);
    }
    trace_stop(trace, SIGINT);
    suspects = json_object_get(trace_report(trace, "leaks"), "stacks");
    assert_string_equal(stack_site(json_array_get(suspects, 0)), site);
    assert_int_equal(firm_suspects(suspects), 1);
    return json_array_size(suspects) - 1;
}

static void expect_leak(struct test *test, const char *site, const char *const *options)
{
    assert_int_equal(expect_firm_leak(test, site, options), 0);
}

static void the_leak_is_ranked_first(struct test *test)
{
    expect_leak(test, "leak_small", WORDS("--leak", "100"));
}

static void a_leak_of_nodes_that_are_linked_later_is_found(struct test *test)
{
    expect_leak(test, "leak_small", WORDS("--leak", "100", "--fill", "linked"));
}

static void a_leak_among_blocks_with_the_same_contents_is_found(struct test *test)
{
    /* The leak takes over addresses from the cache, which can then be a weak suspect. */
    expect_firm_leak(test, "leak_small", WORDS("--leak", "100", "--fill", "identical"));
}

static void a_rare_and_large_leak_is_found(struct test *test)
{
    expect_leak(test, "leak_large", WORDS("--large-leak", "200"));
}

static void a_rare_and_large_leak_is_found_without_scans(struct test *test)
{
    test_is_long();

    struct child *busy =
        busy_start(test, WORDS("--paced", "--rate", "400000", "--large-leak", "200"));
    struct trace *trace =
        trace_attach(test, busy, WORDS("-i", INTERVAL, "--budget", "20%", "--scan", "off"));
    trace_await_verdict(trace);
    assert_string_equal(stack_site(json_array_get(trace_latest_suspects(trace), 0)), "leak_large");
    trace_stop(trace, SIGINT);
}

/* No stack gets more than a sample or two. */
static void a_leak_with_many_callers_is_found_as_one(struct test *test)
{
    struct trace *trace = trace_busy(test, WORDS("--leak", "100", "--callers", "16"));

    for (uint64_t deadline = 0, held = 0; held < SETTLED_INTERVALS;
         test_wait(&deadline, "a verdict")) {
        trace_await_intervals(trace, 1);
        held = firm_suspects(trace_latest_suspects(trace)) ? held + 1 : 0;
    }
    trace_stop(trace, SIGINT);

    const json_t *suspects = json_object_get(trace_report(trace, "leaks"), "stacks");
    assert_true(document_number(json_array_get(suspects, 0), "group.stacks") > 10);
    for (size_t i = 0; i < json_array_size(suspects); i++)
        assert_string_equal(stack_site(json_array_get(suspects, i)), "leak_small");
    /* leak_small, and the leak_from_afar that calls it. */
    assert_int_equal(document_number(json_array_get(suspects, 0), "group.shared_calls"), 2);

    const char *text =
        command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording, "--view", "leaks"));
    assert_int_equal(text_occurrences(text, "stacks that share their first 2 calls"), 1);
}

static const char *expect_no_suspect(struct test *test, const char *const *options)
{
    struct trace *trace = trace_busy(test, options);

    trace_await_intervals(trace, WATCHED_INTERVALS);
    trace_stop(trace, SIGINT);

    const json_t *suspects = json_object_get(trace_report(trace, "leaks"), "stacks");
    assert_true(json_is_array(suspects));
    assert_string_equal(stack_site(json_array_get(suspects, 0)), "");
    return command_output(test,
                          WORDS(TEST_MEMTRACE, "report", trace->recording, "--view", "leaks"));
}

static void churn_and_a_full_cache_give_no_suspect_but_the_smallest_leak_seen(struct test *test)
{
    assert_contains(expect_no_suspect(test, NULL), "smallest");
}

static void growth_outside_the_heap_is_said_and_blames_no_stack(struct test *test)
{
    test->heap = "windowed";
    const char *report = expect_no_suspect(test, WORDS("--map-leak", "50"));

    assert_contains(report, "RSS grows");
    assert_contains(report, "fragmentation");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(EVERY_MODE, the_leak_is_ranked_first),
        TEST_IN(WINDOWED, a_leak_of_nodes_that_are_linked_later_is_found),
        TEST_IN(WINDOWED, a_leak_among_blocks_with_the_same_contents_is_found),
        TEST_IN(WINDOWED, a_rare_and_large_leak_is_found),
        TEST_IN(WINDOWED, a_rare_and_large_leak_is_found_without_scans),
        TEST_IN(WINDOWED, a_leak_with_many_callers_is_found_as_one),
        TEST_IN(WINDOWED, churn_and_a_full_cache_give_no_suspect_but_the_smallest_leak_seen),
        TEST(growth_outside_the_heap_is_said_and_blames_no_stack),
    };

    return tests_run(tests, COUNT_OF(tests));
}
