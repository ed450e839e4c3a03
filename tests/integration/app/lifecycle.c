/* How a trace starts and ends, and what that leaves behind. */
#include "tests/support/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns with the target paused, after its ten early blocks. */
static struct trace *trace_first_phase(struct test *test, const char *const *options)
{
    struct trace *trace =
        trace_start(test, WORDS(target_path(test, "history"), "two_phases"), options);

    target_await(trace->target);
    return trace;
}

static void assert_target_unharmed(struct trace *trace)
{
    target_resume(trace->target);
    assert_contains(child_finish(trace->test, trace->target), "done\n");
}

static void a_signal_ends_the_trace_with_one_finished_file(struct test *test)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};

    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct trace *trace = trace_first_phase(test, NULL);
        trace_stop(trace, signals[i]);
        assert_int_equal(trace_total(trace, "live_blocks"), 10);
        assert_int_equal(access(test_format(test, "%s-wal", trace->recording), F_OK), -1);
        assert_target_unharmed(trace);
    }
}

static bool has_deferred_sigusr1(struct test *test, const struct child *child)
{
    char *path = test_format(test, "/proc/%d/status", child->pid);
    const char *status = command_output(test, WORDS("grep", "SigBlk:", path));

    return strtoull(status + strlen("SigBlk:"), NULL, 16) >> (SIGUSR1 - 1) & 1;
}

/* The suppressions are a pipe, which holds memtrace at its very start. */
static void sigusr1_is_harmless_from_start_to_finish(struct test *test)
{
    const char *pipe = file_path(test, "pipe");
    uint64_t deadline = 0;

    assert_int_equal(mkfifo(pipe, 0600), 0);
    struct child *memtrace =
        child_start(test, WORDS(TEST_MEMTRACE, "-q", "--no-record", "--suppressions", pipe, "--",
                                "grep", "SigBlk", "/proc/self/status"));
    while (!has_deferred_sigusr1(test, memtrace))
        test_wait(&deadline, "memtrace to start");
    assert_int_equal(kill(memtrace->pid, SIGUSR1), 0);
    file_write(pipe, "");
    while (!child_has_ended(memtrace)) {
        assert_int_equal(kill(memtrace->pid, SIGUSR1), 0);
        test_wait(&deadline, "memtrace to end");
    }
    assert_string_equal(child_finish(test, memtrace), "SigBlk:\t0000000000000000\n");
}

static void a_killed_memtrace_leaves_its_intervals_and_the_target(struct test *test)
{
    struct trace *trace = trace_first_phase(test, WORDS("-i", "100ms"));

    trace_await_intervals(trace, 3);
    child_kill(trace->memtrace);
    assert_target_unharmed(trace);
    json_t *summary = document_parse(
        test, command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording, "--json")));
    assert_true(json_is_false(json_object_get(summary, "finished")));
    assert_sum(folded_view(trace, "live", "requested"), "*;two_phases;early", 10 * 1000);
}

static void an_interval_report_names_the_stacks_while_the_target_runs(struct test *test)
{
    struct trace *trace = trace_first_phase(test, WORDS("-i", "100ms"));

    child_await(trace->memtrace, trace->memtrace->out_path, "two_phases", 1);
    child_await(trace->memtrace, trace->memtrace->out_path, "RSS", 1);
    assert_target_unharmed(trace);
}

static void a_quiet_trace_ends_after_its_duration(struct test *test)
{
    struct child *target = child_start(test, WORDS(target_path(test, "history"), "spike"));

    target_await(target);
    struct trace *trace = trace_attach(test, target, WORDS("-q", "-d", "200ms"));
    assert_string_equal(child_finish(test, trace->memtrace), "");
    assert_target_unharmed(trace);
}

static void another_process_of_the_same_program_is_not_counted(struct test *test)
{
    struct trace *trace = trace_first_phase(test, NULL);
    struct child *other = child_start(test, WORDS(target_path(test, "history"), "temporaries"));

    target_resume(other);
    child_finish(test, other);
    trace_stop(trace, SIGINT);
    assert_int_equal(trace_total(trace, "allocations"), 10);
}

static void a_launch_passes_on_the_output_and_status_of_its_command(struct test *test)
{
    struct trace *trace = trace_launch(test, WORDS("sh", "-c", "echo hello; exit 7"), NULL);

    assert_int_equal(child_wait(test, trace->memtrace)->status, 7);
    assert_string_equal(trace->memtrace->out, "hello\n");
}

static void a_preloaded_allocator_is_found(struct test *test)
{
    struct child *target = child_start(test, WORDS("env", "LD_PRELOAD=libjemalloc.so.2",
                                                   target_path(test, "entries"), "every_entry"));

    target_await(target);
    struct trace *trace = trace_attach(test, target, NULL);
    target_resume(target);
    trace_finish(trace);
    assert_contains(trace->output, "by_mallocx");
    assert_ledger(trace);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(a_signal_ends_the_trace_with_one_finished_file),
        TEST(sigusr1_is_harmless_from_start_to_finish),
        TEST(a_killed_memtrace_leaves_its_intervals_and_the_target),
        TEST(an_interval_report_names_the_stacks_while_the_target_runs),
        TEST(a_quiet_trace_ends_after_its_duration),
        TEST(another_process_of_the_same_program_is_not_counted),
        TEST(a_launch_passes_on_the_output_and_status_of_its_command),
        TEST(a_preloaded_allocator_is_found),
    };

    return tests_run(tests, COUNT_OF(tests));
}
