/* Scopes measure each call of a function, and --free-stacks each free. */
#include "tests/support/harness.h"

#include <string.h>

/* In the scenario "requests", call n has three scratch blocks of 1000 bytes times its number. */
#define SCRATCH_NUMBERS (1 + 2 + 3 + 4 + 5 + 6 + 50 + 8 + 9 + 10)

static struct trace *run(struct test *test, const char *scenario, const char *const *options)
{
    struct trace *trace = trace_start(test, WORDS(target_path(test, "scopes"), scenario), options);

    trace_finish(trace);
    assert_nothing_lost(trace);
    return trace;
}

static const json_t *scope_called(const struct trace *trace, const char *title)
{
    const json_t *scopes = json_object_get(trace->summary, "scopes");

    for (size_t i = 0; i < json_array_size(scopes); i++) {
        const json_t *scope = json_array_get(scopes, i);

        if (!strcmp(json_string_value(json_object_get(scope, "scope")), title))
            return scope;
    }
    test_fail("no scope %s", title);
}

static void assert_figure(const struct trace *trace, const char *scope, const char *name,
                          int64_t expected)
{
    assert_int_equal(document_number(scope_called(trace, scope), name), expected);
}

static const json_t *highest_call(const struct trace *trace, const char *scope)
{
    const json_t *worst = json_object_get(scope_called(trace, scope), "worst_calls");

    return json_array_get(json_object_get(worst, "peak"), 0);
}

static struct folded *in_scope(const struct trace *trace, const char *scope, const char *view,
                               const char *weight)
{
    return folded_export(trace, WORDS("--scope", scope, "--view", view, "--weight", weight));
}

static void a_scope_has_its_figures_and_six_reports(struct test *test)
{
    struct trace *trace = run(test, "requests", WORDS("--scope", "handle"));

    assert_figure(trace, "handle", "calls", 10);
    assert_figure(trace, "handle", "allocations", 10 * 6);
    assert_figure(trace, "handle", "frees", 10 * 5);
    assert_figure(trace, "handle", "requested", 10 * 310 + 3000 * SCRATCH_NUMBERS);
    assert_figure(trace, "handle", "largest", 50000);
    assert_int_equal(document_number(highest_call(trace, "handle"), "number"), 7);
    assert_true(json_is_true(json_object_get(highest_call(trace, "handle"), "returned")));

    /* Each call frees a block that it was given. */
    struct folded *kept = in_scope(trace, "handle", "live", "actual");
    assert_figure(trace, "handle", "added",
                  folded_sum(kept, "*") -
                      folded_sum(folded_view(trace, "alloc", "actual"), "*;make_outside"));
    assert_figure(trace, "handle", "peak",
                  folded_sum(in_scope(trace, "handle", "peak", "actual"), "*"));

    struct folded *folded = in_scope(trace, "handle", "alloc", "requested");
    assert_sum(folded, "*;handle;use_scratch;make_scratch", 3000 * SCRATCH_NUMBERS);
    assert_sum(folded, "*;make_outside", 0);

    folded = in_scope(trace, "handle", "freed", "requested");
    assert_sum(folded, "*;handle;use_scratch;release", 3000 * SCRATCH_NUMBERS);
    assert_sum(folded, "*;handle;release", 10 * (10 + 40));
    assert_sum(folded, "*;requests();release", 0);

    folded = in_scope(trace, "handle", "peak", "requested");
    assert_sum(folded, "*;make_scratch", 3 * 50000);
    assert_sum(folded, "*", 3 * 50000 + 100);

    folded = in_scope(trace, "handle", "live", "requested");
    assert_sum(folded, "*;make_handed_out", 10 * 200);
    assert_sum(folded, "*", 10 * (200 + 100));

    folded = in_scope(trace, "handle", "churn", "count");
    assert_sum(folded, "*;handle;use_scratch", 10 * 3);
    assert_sum(folded, "*;handle", 10);
    folded = in_scope(trace, "handle", "churn-alloc", "count");
    assert_sum(folded, "*;make_scratch", 10 * 3);
    assert_sum(folded, "*", 10 * 4);

    /* The caller frees the results of the numbers 1, 3, 5 and 9. */
    json_t *live = document_parse(
        test, command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording, "--json",
                                         "--scope", "handle", "--view", "live")));
    assert_int_equal(
        document_number(report_stack(live, "make_handed_out"), "freed_later.requested"), 4 * 200);
    assert_int_equal(document_number(report_stack(live, "make_kept"), "freed_later.requested"), 0);
}

static void skipped_calls_are_left_out(struct test *test)
{
    struct trace *trace = run(test, "requests", WORDS("--scope", "handle", "--scope-skip", "7"));

    assert_figure(trace, "handle", "calls", 3);
    assert_figure(trace, "handle", "largest", 10000);
    assert_int_equal(document_number(highest_call(trace, "handle"), "number"), 10);
    assert_sum(in_scope(trace, "handle", "alloc", "count"), "*", 3 * 6);
}

static void an_inner_scope_is_left_out_of_the_outer(struct test *test)
{
    struct trace *trace = run(test, "nesting", WORDS("--scope", "outer", "--scope", "inner"));

    assert_figure(trace, "outer", "calls", 5);
    assert_figure(trace, "outer", "requested", 5 * 200);
    assert_figure(trace, "inner", "calls", 11);
    assert_figure(trace, "inner", "requested", 11 * 7);
    assert_sum(in_scope(trace, "outer", "alloc", "requested"), "*", 5 * 200);
    assert_sum(in_scope(trace, "inner", "alloc", "requested"), "*;outer;inner;*", 10 * 7);
}

static void each_recursive_call_is_one_of_its_own(struct test *test)
{
    struct trace *trace = run(test, "recursion", WORDS("--scope", "descend"));

    assert_figure(trace, "descend", "calls", 300);
    assert_figure(trace, "descend", "requested", 300 * 11);
    assert_int_equal(document_number(highest_call(trace, "descend"), "requested"), 11);
}

static void concurrent_calls_are_kept_apart(struct test *test)
{
    struct trace *trace = run(test, "concurrency", WORDS("--scope", "handle"));

    assert_figure(trace, "handle", "calls", 8 * 200);
    assert_figure(trace, "handle", "requested", 8 * 200 * 3310);
    assert_sum(in_scope(trace, "handle", "peak", "requested"), "*", 3100);
    assert_sum(in_scope(trace, "handle", "live", "requested"), "*", 8 * 200 * 300);
}

/* Ten calls throw, twenty jump, and one ends its thread. */
static void a_call_that_is_left_ends_before_the_next_allocation(struct test *test)
{
    struct trace *trace = run(test, "escapes", WORDS("--scope", "bail_out"));
    struct folded *folded = in_scope(trace, "bail_out", "alloc", "count");

    assert_figure(trace, "bail_out", "calls", 31);
    assert_sum(folded, "*;bail_out;make_kept", 31);
    assert_sum(folded, "*;make_outside", 0);
    assert_sum(folded_view(trace, "alloc", "count"), "*;make_outside", 21);
    assert_true(json_is_false(json_object_get(highest_call(trace, "bail_out"), "returned")));
}

/* So it is when a launched program runs ahead of memtrace, or in code that was not preloaded. */
static void an_escape_is_seen_without_unwind_rows(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "kernel-walks");
    a_call_that_is_left_ends_before_the_next_allocation(test);
}

static void a_longjmp_ends_the_calls_that_it_leaves_and_no_others(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "kernel-walks");
    for (const char *const *library =
             WORDS("glibc", "glibc-static", "glibc-fortified", "musl", "musl-static");
         *library; library++) {
        const char *program = test_format(test, "%s/allocators/jumps-%s", TEST_TARGETS, *library);
        struct trace *trace = trace_start(test, WORDS(program, "jumps"),
                                          WORDS("--scope", "bail_out", "--scope", "recover"));

        trace_finish(trace);
        assert_figure(trace, "bail_out", "calls", 3);
        assert_figure(trace, "bail_out", "requested", 3 * 100);
        assert_figure(trace, "recover", "calls", 3);
        assert_figure(trace, "recover", "requested", 3 * 1);
        assert_true(json_is_true(json_object_get(highest_call(trace, "recover"), "returned")));
    }
}

static void a_scope_outlasts_a_yield_by_longjmp(struct test *test)
{
    struct trace *trace = trace_start(
        test, WORDS(TEST_TARGETS "/allocators/jumps-glibc", "coroutine"), WORDS("--scope", "job"));

    trace_finish(trace);
    assert_figure(trace, "job", "requested", 2 * 100);
    assert_true(json_is_true(json_object_get(highest_call(trace, "job"), "returned")));
}

static void an_escape_that_no_probe_sees_is_found_on_the_stack(struct test *test)
{
    struct trace *trace = run(test, "unseen_escapes", WORDS("--scope", "bail_out"));

    assert_figure(trace, "bail_out", "calls", 30);
    assert_figure(trace, "bail_out", "requested", 30 * 100);
    assert_sum(folded_view(trace, "alloc", "count"), "*;make_outside", 21);
}

static void the_next_callee_of_an_indirect_call_is_no_part_of_a_scope(struct test *test)
{
    struct trace *trace = run(test, "dispatch",
                              WORDS("--scope", "bail_out", "--scope", "end_in_free", "--scope",
                                    "end_in_inner", "--scope", "inner@arg1=12345"));

    assert_figure(trace, "bail_out", "requested", 10 * 100);
    assert_figure(trace, "end_in_free", "requested", 10 * 100);
    assert_figure(trace, "end_in_free", "frees", 10);
    assert_true(json_is_true(json_object_get(highest_call(trace, "end_in_free"), "returned")));
    assert_figure(trace, "end_in_inner", "requested", 10 * 107);
    assert_contains(trace->memtrace->err, "inner@arg1=12345 had no effect: no call matched");
}

static void a_jump_to_a_static_allocator_counts_in_the_scope(struct test *test)
{
    const char *program = test_format(test, "%s/allocators/scopes-%s-static", TEST_TARGETS,
                                      test->jemalloc ? "jemalloc" : "glibc");
    struct trace *trace = trace_start(
        test, WORDS(program, "wrappers"),
        WORDS("--scope", "end_in_malloc", "--scope", "end_in_realloc", "--scope", "end_in_new"));

    trace_finish(trace);
    assert_figure(trace, "end_in_malloc", "requested", 10 * 100);
    assert_figure(trace, "end_in_realloc", "calls", 10 * 2);
    assert_figure(trace, "end_in_realloc", "requested", 10 * (2000 + 30));
    assert_figure(trace, "end_in_realloc", "frees", 10);
    assert_figure(trace, "end_in_new", "requested", 10 * 400);
    assert_true(json_is_true(json_object_get(highest_call(trace, "end_in_malloc"), "returned")));
}

static void an_event_that_is_left_ends_before_the_next_allocation(struct test *test)
{
    struct trace *trace = run(test, "escapes", WORDS("--event", "bail_out", "--dump-every", "1"));

    assert_int_equal(json_array_size(json_object_get(trace->summary, "snapshots")), 31);
    /* One allocation comes before the first event, and one after each of the first twenty. */
    for (int snapshot = 1; snapshot <= 4; snapshot++) {
        struct folded *folded = folded_export(
            trace, WORDS("--snapshot", test_format(test, "%d", snapshot), "--weight", "count"));

        assert_sum(folded, "*;make_kept", snapshot);
        assert_sum(folded, "*;make_outside", snapshot);
    }
}

static void an_argument_splits_or_selects_a_scope(struct test *test)
{
    struct trace *trace = run(test, "modules", WORDS("--scope", "execute@str(*(arg1+8))"));

    assert_figure(trace, "execute=tracker", "calls", 8);
    assert_figure(trace, "execute=tracker", "requested", 4 * 30);
    assert_figure(trace, "execute=calorimeter", "requested", 4 * 300);
    assert_sum(in_scope(trace, "execute=calorimeter", "alloc", "requested"), "*", 4 * 300);
    assert_sum(in_scope(trace, "execute", "alloc", "requested"), "*", 4 * 330);

    trace = run(test, "modules", WORDS("--scope", "execute@long(*arg1)=1@arg2"));
    assert_int_equal(json_array_size(json_object_get(trace->summary, "scopes")), 2);
    assert_figure(trace, "execute@long(*arg1)=1=20", "requested", 4 * 20);
}

static void frees_have_their_stacks_without_a_scope(struct test *test)
{
    struct trace *trace = run(test, "requests", WORDS("--free-stacks"));
    struct folded *folded = folded_view(trace, "freed", "requested");

    assert_sum(folded, "*;use_scratch;release", 3000 * SCRATCH_NUMBERS);
    assert_sum(folded, "*;requests();release", 4 * 200);

    /* The blocks that are given and handed out cross the call. */
    folded = folded_view(trace, "churn", "count");
    assert_sum(folded, "*;requests()", 10 + 4);
    assert_sum(folded, "*;requests();handle", 10);
    assert_sum(folded_view(trace, "churn-alloc", "count"), "*;make_outside", 10);
}

/* With a sample for every byte, each block is seen and stands for itself alone. */
static void sampled_frees_are_estimates(struct test *test)
{
    test->heap = "sampled";

    struct trace *trace = run(test, "requests", WORDS("--free-stacks", "--sample-bytes", "1"));
    assert_sum(folded_view(trace, "freed", "requested"), "*;use_scratch;release",
               3000 * SCRATCH_NUMBERS);
    assert_true(json_is_true(json_object_get(trace_report(trace, "freed"), "estimate")));
}

static int64_t blocks_up_to(const struct trace *trace, int64_t size, const char *path)
{
    const json_t *sizes = json_object_get(trace->summary, "sizes");

    for (size_t i = 0; i < json_array_size(sizes); i++) {
        if (document_number(json_array_get(sizes, i), "up_to") == size)
            return document_number(json_array_get(sizes, i), path);
    }
    return 0;
}

static void sizes_and_thresholds_are_exact(struct test *test)
{
    struct trace *trace =
        run(test, "sizes", WORDS("--snapshot-above", "2M", "--report-above", "3M"));

    assert_int_equal(blocks_up_to(trace, 1024, "requested.blocks"), 10);
    assert_int_equal(blocks_up_to(trace, 2048, "requested.bytes"), 5 * 1025);
    /* glibc gives 1032 bytes for 1024. */
    assert_int_equal(blocks_up_to(trace, 2048, "actual.blocks"), test->jemalloc ? 5 : 15);

    /* The heap passes the threshold twice, first with a block that is freed at once. */
    assert_int_equal(json_array_size(json_object_get(trace->summary, "snapshots")), 1);
    assert_sum(folded_export(trace, WORDS("--snapshot", "1", "--weight", "requested")), "*",
               10 * 1024 + 5 * 1025 + (3 << 20));

    const json_t *large = json_object_get(trace->summary, "large_requests");
    assert_int_equal(json_array_size(large), 2);
    assert_int_equal(document_number(json_array_get(large, 0), "size"), 5 << 20);
    assert_string_equal(stack_site(json_array_get(large, 0)), "make_late");
    assert_int_equal(document_number(json_array_get(large, 1), "size"), 1LL << 60);
    assert_int_not_equal(document_number(json_array_get(large, 1), "result"), 0);
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST_IN(EITHER_WAY | ALL_FALLBACKS, a_scope_has_its_figures_and_six_reports),
        TEST(skipped_calls_are_left_out),
        TEST_IN(AUTOMATIC, an_inner_scope_is_left_out_of_the_outer),
        TEST(each_recursive_call_is_one_of_its_own),
        TEST(concurrent_calls_are_kept_apart),
        TEST_IN(EITHER_WAY, a_call_that_is_left_ends_before_the_next_allocation),
        TEST_IN(EITHER_WAY, an_escape_is_seen_without_unwind_rows),
        TEST(a_longjmp_ends_the_calls_that_it_leaves_and_no_others),
        TEST(a_scope_outlasts_a_yield_by_longjmp),
        TEST_IN(ATTACHED, an_escape_that_no_probe_sees_is_found_on_the_stack),
        TEST(the_next_callee_of_an_indirect_call_is_no_part_of_a_scope),
        TEST_IN(EITHER_WAY | ALL_FALLBACKS, a_jump_to_a_static_allocator_counts_in_the_scope),
        TEST(an_event_that_is_left_ends_before_the_next_allocation),
        TEST(an_argument_splits_or_selects_a_scope),
        TEST(frees_have_their_stacks_without_a_scope),
        TEST(sampled_frees_are_estimates),
        TEST_IN(ATTACHED, sizes_and_thresholds_are_exact),
    };

    return tests_run(rows, COUNT_OF(rows));
}
