/* Which mode traces a process, and what each may say. */
#include "tests/support/harness.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#define TOO_BUSY "too busy to trace exactly"
#define GONE_QUIET "gone quiet"
#define SHORT_INTERVALS "-i", "100ms"

static void await_notice(struct trace *trace, const char *words)
{
    child_await(trace->memtrace, trace->memtrace->err_path, words, 1);
}

static bool is_estimate(const json_t *document)
{
    const json_t *flag = json_object_get(document, "estimate");

    assert_true(json_is_boolean(flag));
    return json_is_true(flag);
}

/* Such a stack is in no list, only among the losses. */
static bool has_negative_stack(const json_t *report)
{
    return json_object_get(json_object_get(report, "losses"), "negative");
}

static void auto_is_exact_on_a_quiet_process(struct test *test)
{
    struct trace *trace = trace_scenario(test, "entries", "every_entry");

    assert_string_equal(document_modes(test, trace->summary), "exact");
    assert_false(is_estimate(trace->summary));
    assert_int_equal(text_occurrences(trace->memtrace->err, TOO_BUSY), 0);
    assert_ledger(trace);
}

static void auto_follows_the_load_and_records_each_intervals_mode(struct test *test)
{
    struct child *busy = busy_start(test, WORDS("--quiet"));
    struct trace *trace = trace_attach(test, busy, WORDS(SHORT_INTERVALS, "--budget", "5%"));

    trace_await_intervals(trace, 2);
    kill(busy->pid, SIGUSR2);
    await_notice(trace, TOO_BUSY);
    trace_await_intervals(trace, 3);
    kill(busy->pid, SIGUSR1);
    await_notice(trace, GONE_QUIET);
    trace_await_intervals(trace, 3);
    trace_stop(trace, SIGINT);
    assert_int_equal(text_occurrences(trace->memtrace->err, TOO_BUSY), 1);
    assert_contains(trace->memtrace->err, "--heap exact");
    assert_string_equal(document_modes(test, trace->summary), "exact+windowed");
    assert_false(has_negative_stack(trace->summary));

    const json_t *lines = document_lines(test, trace->json_path);
    const char *sequence = "", *last = "";
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const char *modes = document_modes(test, json_array_get(lines, i));

        if (strstr(modes, "windowed"))
            assert_true(is_estimate(json_array_get(lines, i)));
        if (!strchr(modes, '+') && strcmp(modes, last) != 0)
            sequence = test_format(test, "%s%s;", sequence, last = modes);
    }
    assert_string_equal(sequence, "exact;windowed;exact;");
}

static void auto_starts_in_windows_on_a_busy_process(struct test *test)
{
    struct trace *trace = trace_attach(test, busy_start(test, NULL), NULL);

    await_notice(trace, TOO_BUSY);
    trace_stop(trace, SIGINT);
    assert_contains(document_modes(test, trace->summary), "windowed");
}

static void a_named_mode_is_never_overridden(struct test *test)
{
    bool windowed = !strcmp(test->heap, "windowed");
    struct child *busy = busy_start(test, windowed ? WORDS("--quiet") : NULL);
    struct trace *trace = trace_attach(test, busy, WORDS(SHORT_INTERVALS));

    /* `auto` would have changed by then. */
    trace_await_intervals(trace, windowed ? 28 : 4);
    trace_stop(trace, SIGINT);
    assert_string_equal(document_modes(test, trace->summary), test->heap);
    assert_int_equal(is_estimate(trace->summary), strcmp(test->heap, "exact") != 0);
    assert_false(has_negative_stack(trace->summary));
}

static void csv_turns_auto_into_exact_and_says_so(struct test *test)
{
    test->heap = NULL;
    struct trace *trace = trace_attach(test, busy_start(test, NULL),
                                       WORDS(SHORT_INTERVALS, "--csv", file_path(test, "log.csv")));

    trace_await_intervals(trace, 4);
    trace_stop(trace, SIGINT);
    assert_contains(trace->memtrace->err, "--csv");
    assert_string_equal(document_modes(test, trace->summary), "exact");
}

static void assert_nothing_negative(const json_t *report)
{
    assert_false(has_negative_stack(report));
    assert_true(document_number(report, "totals.live_actual") >= 0);
}

static void frees_without_their_allocations_are_a_loss(struct test *test)
{
    struct trace *trace = trace_start(test, WORDS(target_path(test, "history"), "two_phases"),
                                      WORDS(SHORT_INTERVALS));

    target_await(trace->target);
    trace_await_intervals(trace, 2);
    target_resume(trace->target);
    trace_finish(trace);
    assert_nothing_negative(trace_report(trace, "live"));
    command_output(test, WORDS("sqlite3", trace->recording,
                               "UPDATE process_epoch SET counts = NULL WHERE epoch < "
                               "(SELECT max(epoch) FROM process_epoch WHERE frees)"));
    assert_true(has_negative_stack(trace_report(trace, "live")));
}

/* Threads that do little but allocate are inside a call at many of the windows' edges. */
static void calls_that_straddle_windows_corrupt_nothing(struct test *test)
{
    const char *const *work = WORDS("--threads", "3", "--count", "1500000", "--leak", "500");
    const char *untraced = child_finish(test, busy_start(test, work));
    struct child *busy = busy_start(test, test_join(test, work, WORDS("--quiet")));
    struct trace *trace = trace_attach(test, busy, WORDS(SHORT_INTERVALS, "--budget", "40%"));

    kill(busy->pid, SIGUSR2);
    trace_finish(trace);
    assert_int_equal(text_occurrences(untraced, "checksum"), 3);
    assert_string_equal(trace->output, untraced);
    assert_nothing_negative(trace_report(trace, "live"));

    const json_t *report = trace_report(trace, "alloc");
    const json_t *stacks = json_object_get(report, "stacks");
    assert_nothing_negative(report);
    assert_true(json_array_size(stacks) > 0);
    for (size_t i = 0; i < json_array_size(stacks); i++) {
        const json_t *stack = json_array_get(stacks, i);
        const char *site = stack_site(stack);

        /* A return paired with another call's entry would give a wrong size. */
        if (text_matches(site, "churn_*") || text_matches(site, "fill_cache"))
            assert_true(fabs((double)document_number(stack, "requested") /
                                 (double)document_number(stack, "blocks") -
                             64) < 2);
    }
}

static void estimated_shares_are_those_of_the_program(struct test *test)
{
    static const struct {
        const char *site;
        int percent;
    } shares[] = {
        {"churn_a", 40}, {"churn_b", 25}, {"churn_c", 15}, {"churn_d", 8}, {"fill_cache", 12}};
    bool sampled = !strcmp(test->heap, "sampled");
    struct trace *trace = trace_attach(test, busy_start(test, NULL),
                                       sampled ? WORDS(SHORT_INTERVALS, "--sample-bytes", "2k")
                                               : WORDS(SHORT_INTERVALS, "--budget", "20%"));

    /* On a loaded machine, a window of few calls can weigh as much as many others. */
    trace_await_intervals(trace, sampled ? 12 : 48);
    trace_stop(trace, SIGINT);

    const json_t *report = trace_report(trace, "alloc");
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        const json_t *stack = report_stack(report, shares[i].site);

        assert_true(is_estimate(stack));
        assert_in_range(1000 * document_number(stack, "actual") /
                            document_number(report, "view_total.actual"),
                        10 * (shares[i].percent - 5), 10 * (shares[i].percent + 5));
    }
}

/* A range is meant to miss now and then; twice its width, less than once in a thousand runs. */
static void a_sampled_estimate_is_near_the_truth_and_its_range_says_how_near(struct test *test)
{
    const int64_t blocks = 100000, truth = blocks * (test->jemalloc ? 64 : 72);
    struct child *busy = busy_start(
        test, WORDS("--quiet", "--leak", "1", "--count", test_format(test, "%ld", blocks)));
    struct trace *trace = trace_attach(test, busy, WORDS("--sample-bytes", "8k"));

    kill(busy->pid, SIGUSR2);
    trace_finish(trace);

    const json_t *stack = report_stack(trace_report(trace, "live"), "leak_small");
    int64_t low = document_number(stack, "ranges.actual.low"),
            high = document_number(stack, "ranges.actual.high");
    assert_in_range(document_number(stack, "actual"), truth * 85 / 100, truth * 115 / 100);
    assert_in_range(truth, low - (high - low) / 2, high + (high - low) / 2);
    assert_in_range(high - low, truth / 20, truth / 4);
}

/* The program is stopped at both ends, so that its own count is of the same calls. */
static void windows_are_scaled_up_to_the_programs_own_count(struct test *test)
{
    struct child *busy = busy_start(test, NULL);

    kill(busy->pid, SIGSTOP);
    struct trace *trace = trace_attach(test, busy, WORDS(SHORT_INTERVALS, "--budget", "20%"));
    int64_t before = busy_count(test, BUSY_ALLOCATIONS);
    kill(busy->pid, SIGCONT);
    for (uint64_t deadline = 0; file_occurrences(trace->json_path, "\"churn_a\"") < 16;)
        test_wait(&deadline, "intervals with windows");
    kill(busy->pid, SIGSTOP);
    trace_stop(trace, SIGINT);

    const json_t *report = trace_report(trace, "alloc");
    int64_t truth = busy_count(test, BUSY_ALLOCATIONS) - before;
    kill(busy->pid, SIGCONT);
    assert_in_range(document_number(report, "view_total.blocks"), truth * 3 / 4, truth * 5 / 4);
    assert_true(json_is_false(json_object_get(json_object_get(report, "totals"), "shares_only")));
}

/* The closes of other tests can hold up a window until the guard ends it. It then does not count,
 * and takes minutes to pay for. */
static struct trace *trace_until_a_window(struct test *test)
{
    struct child *busy = busy_start(test, NULL);
    struct trace *trace = trace_attach(test, busy, WORDS(SHORT_INTERVALS));

    for (uint64_t deadline = 0; !file_occurrences(trace->json_path, "\"windows\":1");
         test_wait(&deadline, "a window")) {
        if (!file_occurrences(trace->memtrace->err_path, "has had no window"))
            continue;
        trace_stop(trace, SIGINT);
        trace = trace_attach(test, busy, WORDS(SHORT_INTERVALS));
    }
    return trace;
}

/* Closing a perf event takes tens of milliseconds at the least, which is seconds of the budget. */
static void a_slow_detach_is_paid_for_before_the_next_window(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "multi-links,tracefs");

    struct trace *trace = trace_until_a_window(test);
    trace_await_intervals(trace, 60);
    trace_stop(trace, SIGINT);
    /* Unpaid, there would be about ten. One in which the target had no CPU is cheap. */
    assert_in_range(document_number(trace->summary, "windows"), 1, 4);
}

static void the_peak_is_refused_in_windows(struct test *test)
{
    test->heap = "windowed";
    struct trace *trace = trace_attach(test, busy_start(test, NULL), WORDS(SHORT_INTERVALS));

    trace_await_intervals(trace, 2);
    trace_stop(trace, SIGINT);

    struct child *report = child_wait(
        test,
        child_start(test, WORDS(TEST_MEMTRACE, "report", trace->recording, "--view", "peak")));
    assert_int_equal(report->status, 1);
    assert_string_equal(report->out, "");
    assert_contains(report->err, "--heap exact");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(AUTOMATIC, auto_is_exact_on_a_quiet_process),
        TEST_IN(AUTOMATIC, auto_follows_the_load_and_records_each_intervals_mode),
        TEST_IN(AUTOMATIC, auto_starts_in_windows_on_a_busy_process),
        TEST_IN(GLIBC_ATTACHED | WINDOWED | SAMPLED, a_named_mode_is_never_overridden),
        TEST(csv_turns_auto_into_exact_and_says_so),
        TEST(frees_without_their_allocations_are_a_loss),
        TEST_IN(WINDOWED, calls_that_straddle_windows_corrupt_nothing),
        TEST_IN(WINDOWED | SAMPLED, estimated_shares_are_those_of_the_program),
        TEST_IN(WINDOWED, windows_are_scaled_up_to_the_programs_own_count),
        TEST_IN(SAMPLED, a_sampled_estimate_is_near_the_truth_and_its_range_says_how_near),
        TEST_IN(WINDOWED, a_slow_detach_is_paid_for_before_the_next_window),
        TEST(the_peak_is_refused_in_windows),
    };

    return tests_run(tests, COUNT_OF(tests));
}
