/* A process that copies, patches or discards its code, or is debugged, survives the trace. What
 * memtrace then cannot see is never reported as nothing. */
#include "tests/support/hazards.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* ---- Copies ---- */

static void each_way_of_copying_code_is_survived(struct test *test)
{
    assert_each_copy_is_survived(test);
}

static void a_copy_that_is_made_in_a_window_is_survived(struct test *test)
{
    struct trace *trace =
        modal_start(test, hazards(test, WORDS("await_probes", "copy_by_mremap", "go_on")),
                    windowed_mode.options);

    /* If the window was already closing, only the next one is missed. */
    await_message(trace, "its allocations and frees are not seen");
    target_resume(trace->target);
    trace_finish(trace);
    assert_unprobed(trace, "runs a copy of its code");
}

static void a_copy_by_a_child_is_survived_and_the_parent_stays_exact(struct test *test)
{
    struct trace *trace =
        modal_start(test, hazards(test, WORDS("copy_in_a_child", "go_on")), exact_mode.options);

    trace_pass_site(trace, "after");
    trace_finish(trace);
    assert_traced(trace, &exact_mode, "*;go_on;repeat;after");
    assert_nothing_lost(trace);
}

/* Whether node finds huge pages depends on the machine, so only its survival is certain. */
static void node_survives_moving_to_large_pages_with_a_trigger(struct test *test)
{
    struct trace *trace =
        trace_launch(test, WORDS("node", "--use-largepages=silent", "-e", "console.log(6 * 7)"),
                     WORDS("--event", "uv_run", "--min-size", "1M", "-q"));

    trace_finish(trace);
    assert_string_equal(trace->output, "42\n");
}

/* This tool runs the C library's own malloc. */
static void a_program_under_valgrind_is_not_probed(struct test *test)
{
    struct trace *trace =
        trace_launch(test, WORDS("valgrind", "-q", "--tool=none", "seq", "3"), WORDS("-q"));

    trace_finish(trace);
    assert_string_equal(trace->output, "1\n2\n3\n");
    assert_unprobed(trace, "such as valgrind");
}

/* ---- Patches ---- */

static void code_that_was_patched_before_is_not_probed(struct test *test)
{
    struct trace *trace =
        attach_after(test, WORDS("hook", "pause_here", "use_hook"), WORDS(QUICKLY));

    trace_await_intervals(trace, 2);
    target_resume(trace->target);
    trace_finish(trace);
    assert_unprobed(trace, "has patched its code");
}

/* ---- Breakpoints that are not set, or go ---- */

MODAL(writable_code_is_reported_and_probed_once_it_is_read_only)
{
    struct trace *trace = attach_after(
        test, WORDS("make_writable", "pause_here", "steady", "make_read_only", "go_on"),
        mode->options);

    trace_await_intervals(trace, 2);
    target_resume(trace->target);
    trace_pass_site(trace, "after");
    trace_finish(trace);
    assert_unprobed(trace, "has made its code writable");
    assert_contains(trace->memtrace->err, "is probed again");
    assert_sum(folded_view(trace, "alloc", "count"), "*;before", 0);
}

/* strace keeps the guard in its first read, as a file system that hangs would. */
static void a_guard_that_cannot_read_the_code_ends_and_frees_the_process(struct test *test)
{
    struct child *target = child_start(test, hazards(test, WORDS("unprotect", "steady")));
    struct trace *trace = modal_attach(test, target, WORDS(QUICKLY));
    struct child *strace = child_start(test, WORDS("strace", "-f", "-e", "pread64", "-e",
                                                   "inject=pread64:delay_enter=8s", "-p",
                                                   test_format(test, "%d", trace_guard(trace))));

    child_await(strace, strace->err_path, "attached", 1);
    target_resume(target);
    await_message(trace, "memtrace-guard has been killed");
    target_resume(target);
    trace_finish(trace);
}

static void discarded_breakpoints_are_put_back(struct test *test)
{
    struct trace *trace =
        modal_start(test, hazards(test, WORDS("discard", "steady")), WORDS(QUICKLY));

    trace_pass_site(trace, "before");
    trace_finish(trace);
    assert_unprobed(trace, "no longer has its breakpoints");
}

static void breakpoints_that_are_discarded_just_before_the_exit_are_missed(struct test *test)
{
    struct trace *trace =
        modal_start(test, hazards(test, WORDS("use_heap", "discard", "leak_and_exit")),
                    WORDS("--heap", "exact"));

    trace_finish(trace);
    assert_unprobed(trace, "no longer has its breakpoints");
}

static void breakpoints_that_are_discarded_before_any_is_hit_are_missed(struct test *test)
{
    struct trace *trace = attach_after(test, WORDS("pause_here", "discard", "leak_and_exit"),
                                       WORDS("--heap", "exact"));

    trace_finish(trace);
    assert_unprobed(trace, "no longer has its breakpoints");
}

/* ---- Debuggers and shadow stacks ---- */

static struct child *start_running(struct test *test, const char *const *scenarios)
{
    struct child *target = child_start(test, hazards(test, scenarios));

    target_resume(target);
    target_await(target);
    return target;
}

static struct child *start_gdb(struct test *test, const struct child *target)
{
    return child_start(test,
                       WORDS("gdb", "-q", "-nx", "-readnever", "-iex", "set debuginfod enabled off",
                             "-p", test_format(test, "%d", target->pid), "-ex", "break *malloc",
                             "-ex", "break *free", "-ex", "continue", "-ex", "echo stopped\\n"));
}

/* gdb detaches when its input ends. */
static void gdb_gets_its_breakpoints_and_the_probes_come_back(struct test *test)
{
    struct child *target = start_running(test, WORDS("steady", "go_on"));
    struct trace *trace = trace_attach(test, target, WORDS("--cpu", "off", "-i", "300ms"));

    trace_await_site(trace, "before");

    struct child *gdb = start_gdb(test, trace->target);
    child_await(gdb, gdb->out_path, "stopped\n", 1);
    /* A session between two windows would cost the trace nothing. */
    await_message(trace, "its allocations and frees are not seen");
    assert_contains(child_finish(test, gdb), "Breakpoint 1, ");
    target_resume(trace->target);
    trace_pass_site(trace, "after");
    trace_finish(trace);
    assert_unprobed(trace, "is under a debugger");
}

static void a_trace_within_a_session_of_gdb_leaves_its_breakpoints_alone(struct test *test)
{
    struct child *target = start_running(test, WORDS("steady"));
    struct child *gdb = start_gdb(test, target);
    child_await(gdb, gdb->out_path, "stopped\n", 1);

    struct trace *trace = modal_attach(test, target, WORDS(QUICKLY));
    trace_stop(trace, SIGINT);
    assert_unprobed(trace, "is under a debugger");
    child_finish(test, gdb);
    target_resume(target);
    child_finish(test, target);
}

static void a_function_that_starts_with_a_call_is_probed(struct test *test)
{
    const char *const *options = WORDS("--event", "starts_with_call");
    struct trace *trace = trace_start(test, hazards(test, WORDS("starts_with_call")), options);

    trace_finish(trace);
    assert_nothing_lost(trace);
    assert_null(strstr(trace->memtrace->err, "had no effect"));
}

/* ---- Deaths ---- */

static void a_death_by_a_signal_is_told_and_recorded(struct test *test)
{
    struct trace *trace = modal_start(test, hazards(test, WORDS("crash")), WORDS(QUICKLY));

    assert_int_equal(child_wait(test, trace->target)->status, 128 + SIGSEGV);
    child_wait(test, trace->memtrace);
    assert_contains(trace->memtrace->err, "died of signal 11, SIGSEGV");
    assert_contains(command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording)),
                    "SIGSEGV");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(EITHER_WAY, each_way_of_copying_code_is_survived),
        TEST(a_copy_that_is_made_in_a_window_is_survived),
        TEST(a_copy_by_a_child_is_survived_and_the_parent_stays_exact),
        TEST_IN(GLIBC_LAUNCHED, node_survives_moving_to_large_pages_with_a_trigger),
        TEST_IN(GLIBC_LAUNCHED, a_program_under_valgrind_is_not_probed),
        TEST(code_that_was_patched_before_is_not_probed),
        TEST_MODES(GLIBC_ATTACHED, writable_code_is_reported_and_probed_once_it_is_read_only),
        TEST_IN(GLIBC_ATTACHED, a_guard_that_cannot_read_the_code_ends_and_frees_the_process),
        TEST_IN(EITHER_WAY, discarded_breakpoints_are_put_back),
        TEST_IN(GLIBC_LAUNCHED | JEMALLOC_ATTACHED,
                breakpoints_that_are_discarded_just_before_the_exit_are_missed),
        TEST(breakpoints_that_are_discarded_before_any_is_hit_are_missed),
        TEST_IN(GLIBC_ATTACHED | AUTOMATIC, gdb_gets_its_breakpoints_and_the_probes_come_back),
        TEST(a_trace_within_a_session_of_gdb_leaves_its_breakpoints_alone),
        TEST_IN(GLIBC_LAUNCHED, a_function_that_starts_with_a_call_is_probed),
        TEST_IN(GLIBC_ATTACHED | GLIBC_LAUNCHED, a_death_by_a_signal_is_told_and_recorded),
    };

    return tests_run(tests, COUNT_OF(tests));
}
