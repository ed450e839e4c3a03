/* Every way into the allocator is counted once, with the right sizes. */
#include "tests/support/harness.h"

static void every_c_entry_point_counts_once(struct test *test)
{
    struct trace *trace = trace_scenario(test, "entries", "every_entry");

    assert_ledger(trace);
    if (test->launched)
        return;
    /* Only the scenario ran under the trace, so a nested call counted elsewhere would show. */
    int64_t made = ledger_total(trace, "alloc", "count");
    assert_int_equal(trace_total(trace, "allocations"), made);
    assert_int_equal(trace_total(trace, "whole_stack_allocations"), made);
    assert_int_equal(trace_total(trace, "frees"), made - ledger_total(trace, "live", "count"));
    assert_int_equal(trace_total(trace, "live_actual"), ledger_total(trace, "live", "actual"));
    assert_int_equal(trace_total(trace, "older_frees"), 0);
    assert_int_equal(trace_total(trace, "failed_allocations"), 0);
}

static void every_form_of_new_and_delete_counts_once(struct test *test)
{
    struct trace *trace = trace_scenario(test, "operators", "every_form");

    assert_ledger(trace);
    if (test->launched)
        return;
    assert_int_equal(trace_total(trace, "allocations"), 12 * 5 * 3);
    assert_int_equal(trace_total(trace, "frees"), 12 * 5 * 2);
    assert_int_equal(trace_total(trace, "older_frees"), 0);
}

/* The kernel runs one process's probes in every other that has a breakpoint at the same place. */
static void bad_alloc_is_caught_in_each_of_two_traced_processes(struct test *test)
{
    const char *const *command = WORDS(target_path(test, "operators"), "exhaustion");
    struct child *targets[] = {child_start(test, command), child_start(test, command)};

    target_await(targets[0]);
    target_await(targets[1]);
    struct trace *trace =
        trace_many(test, WORDS("-p", test_format(test, "%d,%d", targets[0]->pid, targets[1]->pid)));
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        target_resume(targets[i]);
        assert_int_equal(text_number(child_finish(test, targets[i]), "caught"), 401);
    }
    child_finish(test, trace->memtrace);
}

static void a_caught_bad_alloc_is_still_caught(struct test *test)
{
    struct trace *trace = trace_scenario(test, "operators", "exhaustion");

    assert_int_equal(text_number(trace->output, "caught"), 401);
    assert_ledger(trace);
    /* The exceptions are allocations too, but small ones. */
    assert_in_range(trace_total(trace, "peak_actual"), 200 * 48, 1 << 20);
}

static void xallocx_changes_the_size_of_its_block(struct test *test)
{
    struct trace *trace = trace_scenario(test, "entries", "shrink_in_place");

    assert_int_equal(trace_total(trace, "live_blocks"), 1);
    assert_sum(folded_view(trace, "live", "actual"), "*;shrink_in_place",
               text_number(trace->output, "usable"));
}

static void a_failure_is_no_block_and_realloc_keeps_the_old_one(struct test *test)
{
    struct trace *trace = trace_scenario(test, "entries", "failures");

    assert_ledger(trace);
    assert_sum(folded_view(trace, "live", "requested"), "*;failures", 777);
    assert_int_equal(trace_total(trace, "failed_allocations"), 6);
}

static void frees_of_older_blocks_are_counted_apart(struct test *test)
{
    struct trace *trace = trace_scenario(test, "entries", "free_older_blocks");

    assert_ledger(trace);
    assert_int_equal(trace_total(trace, "older_frees"), 100);
    assert_int_equal(trace_total(trace, "frees"), 0);
    assert_int_equal(trace_total(trace, "live_blocks"), 2);
    assert_int_equal(trace_total(trace, "live_actual"), ledger_total(trace, "live", "actual"));
}

static void thirty_two_threads_that_free_for_each_other_match_to_the_byte(struct test *test)
{
    /* Short intervals, so that epochs end while the threads are inside the allocator. */
    struct trace *trace =
        trace_start(test, WORDS(target_path(test, "threads"), "crowd"), WORDS("-i", "100ms"));

    trace_finish(trace);
    assert_nothing_lost(trace);
    assert_ledger(trace);
    struct folded *live = folded_view(trace, "live", "requested");
    assert_sum(live, "*;worker;kept", 500 * (32 * 33 / 2));
    assert_sum(live, "*;worker;handed_over", 32 * 100 * 200);
    assert_sum(live, "*;worker;churned", 0);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(JEMALLOC_ATTACHED, bad_alloc_is_caught_in_each_of_two_traced_processes),
        TEST_IN(EVERY_WAY | EACH_FALLBACK | ALL_FALLBACKS, every_c_entry_point_counts_once),
        TEST_IN(ATTACHED | EACH_FALLBACK, every_form_of_new_and_delete_counts_once),
        TEST_IN(ATTACHED | ALL_FALLBACKS, a_caught_bad_alloc_is_still_caught),
        TEST_IN(JEMALLOC_ATTACHED, xallocx_changes_the_size_of_its_block),
        TEST_IN(ATTACHED | ALL_FALLBACKS, a_failure_is_no_block_and_realloc_keeps_the_old_one),
        TEST_IN(ATTACHED, frees_of_older_blocks_are_counted_apart),
        TEST_IN(EITHER_WAY | ALL_FALLBACKS,
                thirty_two_threads_that_free_for_each_other_match_to_the_byte),
    };

    return tests_run(tests, COUNT_OF(tests));
}
