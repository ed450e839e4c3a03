/* Scans during a trace, on tests/targets/older.c. */
#include "tests/support/modes.h"

#include <signal.h>
#include <string.h>

/* A busy machine has no CPU to spare, so the budget must pay. */
#define QUICKLY "--budget", "50%", "-i", "100ms"
/* Of each kind. A stale pointer can hold the last few of those that are lost. */
#define OLDER 2000
#define OLDER_LOST (OLDER - 10)
/* Three would do, but the newest blocks can have another holder or shape. */
#define WITNESSES 10
#define WHOLE_SCANS_OF(count) \
    "SELECT count(DISTINCT process) >= " #count " FROM scan WHERE depth = 2"

static struct child *start(struct test *test, const char *pace)
{
    struct child *target = child_start(test, WORDS(target_path(test, "older"), pace));

    target_await(target);
    return target;
}

static bool has_traced_each_site(const struct trace *trace)
{
    const struct folded *heap = folded_view(trace, "heap", "count");

    return folded_sum(heap, "_start;*;lose_request;*") >= WITNESSES &&
           folded_sum(heap, "_start;*;keep_entry;*") >= WITNESSES &&
           folded_sum(heap, "_start;*;lose_twin_one;*") >= WITNESSES &&
           folded_sum(heap, "_start;*;lose_twin_two;*") >= WITNESSES;
}

static void await_stacks(struct trace *trace)
{
    /* The first scan comes before any block is traced. */
    trace_await_rows(trace, "SELECT count(*) >= 1 FROM scan WHERE depth = 2 AND time_ns > 1e9");
    for (uint64_t deadline = 0; !has_traced_each_site(trace); trace_await_intervals(trace, 2))
        test_wait(&deadline, "a scan with stacks");
}

static void assert_stacks(const struct trace *trace)
{
    const struct folded *heap = folded_view(trace, "heap", "count");
    const struct folded *lost = folded_view(trace, "lost", "count");

    assert_true(folded_sum(lost, "_start;*;main;serve;lose_request;*") >= 1);
    assert_true(folded_sum(lost, "[inferred];_start;*;main;serve;lose_request;*") >= OLDER_LOST);
    assert_true(folded_sum(heap, "[inferred];_start;*;main;serve;keep_entry;*") >= OLDER_LOST);
    assert_sum(lost, "*;keep_entry;*", 0);
    assert_sum(heap, "[inferred];*;lose_twin_*", 0);
    assert_true(folded_sum(lost, "[unknown stack];[4*") >= 2 * OLDER_LOST);
    /* Each of its blocks is freed at once, and its address is used again. */
    assert_true(folded_sum(heap, "*;main;[*") <= 1);
}

static void trace_older_blocks(struct test *test, const char *pace, const char *const *options)
{
    struct child *target = start(test, pace);

    test->heap = NULL;

    struct trace *trace = trace_attach(test, target, test_join(test, WORDS(QUICKLY), options));
    target_resume(target);
    await_stacks(trace);
    trace_stop(trace, SIGINT);
    assert_stacks(trace);
}

static void older_blocks_get_the_stack_of_exactly_traced_ones_like_them(struct test *test)
{
    trace_older_blocks(test, "quiet", WORDS("--heap", "exact", "--scan", "auto"));
}

static void older_blocks_get_the_stack_of_survivors_like_them(struct test *test)
{
    trace_older_blocks(test, "busy", WORDS("--heap", "windowed"));
}

static void older_blocks_get_the_stack_of_sampled_ones_like_them(struct test *test)
{
    test_is_long();
    trace_older_blocks(test, "busy",
                       WORDS("--heap", "sampled", "--sample-bytes", "2k", "--scan", "auto"));
}

static void a_short_history_keeps_the_stacks_of_its_scan(struct test *test)
{
    test_is_long();

    struct child *target = start(test, "quiet");
    struct trace *trace =
        trace_attach(test, target, WORDS(QUICKLY, "--scan", "auto", "--keep", "3s"));

    target_resume(target);
    trace_await_rows(trace, "SELECT min(time_ns) > 3e9 FROM scan");
    trace_stop(trace, SIGINT);
    assert_stacks(trace);
}

static void a_run_has_a_scan_unless_they_are_off(struct test *test)
{
    struct child *target = start(test, "quiet");

    test->heap = "off";
    for (int is_on = 0; is_on < 2; is_on++) {
        struct trace *trace =
            trace_attach(test, target, WORDS(QUICKLY, "--scan", is_on ? "auto" : "off"));

        if (is_on)
            trace_await_rows(trace, WHOLE_SCANS_OF(1));
        else
            trace_await_intervals(trace, 3);
        trace_stop(trace, SIGINT);
        assert_int_equal(json_is_object(json_object_get(trace->summary, "scan")), is_on);
        if (is_on)
            assert_in_range(document_number(trace->summary, "scan.lost_blocks"), 3 * OLDER_LOST,
                            3 * OLDER);
    }
}

/* On one CPU that the target fills, this budget would take minutes over the scan. */
static void with_no_spare_cpu_a_scan_is_paid_for_and_a_stop_ends_it(struct test *test)
{
    test_is_long();

    struct child *target = child_start(
        test, WORDS("taskset", "-c", "0", target_path(test, "busy"), "--cache", "2000000"));

    child_await(target, target->out_path, "ready\n", 1);

    struct trace *trace =
        trace_spawn(test, WORDS("taskset", "-c", "0"),
                    WORDS("--heap", "off", "--scan", "auto", "--budget", "0.5%", "-i", "100ms",
                          "-p", test_format(test, "%d", target->pid)));
    child_await(trace->memtrace, trace->memtrace->err_path, "since no CPU is spare", 1);
    trace_stop(trace, SIGINT);

    double overhead = json_number_value(json_object_get(trace->summary, "overhead"));
    assert_true(overhead > 0.0005 && overhead < 0.005);
    assert_contains(trace_query(trace, "SELECT text FROM scan_note"), "no CPU was spare");
}

static void each_program_of_a_launched_family_gets_scans(struct test *test)
{
    test_is_long();

    const char *older = target_path(test, "older");
    struct trace *trace = trace_launch(
        test,
        WORDS("sh", "-c", "exec 3<&0; echo waiting; read line; \"$0\" <&3 & exec \"$0\"", older),
        WORDS(QUICKLY, "--follow", "--scan", "auto"));

    trace_await_rows(trace, WHOLE_SCANS_OF(1));
    target_resume(trace->target);
    trace_await_rows(trace, "SELECT count(DISTINCT pid) = 2 FROM scan JOIN process ON process = id "
                            "WHERE name = 'older' AND lost_blocks > 5900");
    assert_string_equal(trace_query(trace, "SELECT max(lost_blocks) < 5900 FROM scan JOIN process "
                                           "ON process = id WHERE name = 'sh'"),
                        "1\n");
}

static void several_processes_get_scans_and_one_may_exit(struct test *test)
{
    test_is_long();

    struct child *first = start(test, "quiet"), *second = start(test, "quiet");
    struct trace *trace = trace_attach(
        test, first, WORDS(QUICKLY, "--scan", "auto", "-p", test_format(test, "%d", second->pid)));

    trace_await_rows(trace, WHOLE_SCANS_OF(2));
    child_kill(second);
    target_resume(first);
    trace_await_rows(trace, "SELECT max(lost_blocks) > 6100 FROM scan");
    trace_stop(trace, SIGINT);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(older_blocks_get_the_stack_of_exactly_traced_ones_like_them),
        TEST_IN(JEMALLOC_ATTACHED, older_blocks_get_the_stack_of_survivors_like_them),
        TEST(older_blocks_get_the_stack_of_sampled_ones_like_them),
        TEST(a_short_history_keeps_the_stacks_of_its_scan),
        TEST(a_run_has_a_scan_unless_they_are_off),
        TEST(with_no_spare_cpu_a_scan_is_paid_for_and_a_stop_ends_it),
        TEST(each_program_of_a_launched_family_gets_scans),
        TEST(several_processes_get_scans_and_one_may_exit),
    };

    return tests_run(tests, COUNT_OF(tests));
}
