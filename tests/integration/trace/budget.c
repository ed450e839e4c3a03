/* The budget holds when memtrace cannot run, and for the children of a process. tools/bench
 * measures how well; these see that the probes do come out. */
#include "tests/support/modes.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define QUICKLY "--cpu", "off", "-i", "100ms"
#define LATE "was being slowed while memtrace was stopped or got no CPU"

static struct child *start(struct test *test, const char *const *prefix,
                           const char *const *scenarios)
{
    const char *const *program = WORDS(target_path(test, "pressure"));
    struct child *target =
        child_start(test, test_join(test, prefix, test_join(test, program, scenarios)));

    target_await(target);
    return target;
}

/* Its whole process group, as a terminal would. */
static void stop(const struct trace *trace)
{
    assert_int_equal(kill(-trace->memtrace->pid, SIGSTOP), 0);
    assert_int_equal(waitid(P_PID, trace->memtrace->pid, &(siginfo_t){0}, WSTOPPED), 0);
}

/* Lets the target run on to its next wait while memtrace is stopped. */
static void run_while_stopped(struct trace *trace)
{
    stop(trace);
    target_resume(trace->target);
    target_await(trace->target);
    assert_int_equal(kill(-trace->memtrace->pid, SIGCONT), 0);
}

static void outrun_stopped_memtrace(struct test *test, const char *scenario,
                                    const char *const *options)
{
    struct child *target =
        start(test, with_own_libc(test), WORDS(scenario, "pause_here", "steady"));
    /* An emulated machine has no windows to spare at the default. */
    struct trace *trace =
        modal_attach(test, target, test_join(test, WORDS(QUICKLY, "--budget", "30%"), options));

    run_while_stopped(trace);
    target_resume(target);
    trace_pass_site(trace, "kept");
    trace_finish(trace);
    assert_contains(trace->memtrace->err, LATE);
    assert_true(document_number(trace->summary, "losses.unprobed") > 0);
}

static void exact_tracing_ends_while_memtrace_is_stopped(struct test *test)
{
    outrun_stopped_memtrace(test, "outrun_probes", NULL);
}

static void a_child_is_freed_while_memtrace_is_stopped(struct test *test)
{
    outrun_stopped_memtrace(test, "outrun_in_a_child", NULL);
}

static void a_followed_child_is_freed_while_memtrace_is_stopped(struct test *test)
{
    outrun_stopped_memtrace(test, "outrun_in_a_child", WORDS("--follow"));
    outrun_stopped_memtrace(test, "outrun_in_a_grandchild", WORDS("--follow"));
}

static void a_window_ends_while_memtrace_is_stopped(struct test *test)
{
    for (uint64_t deadline = 0;; test_wait(&deadline, "a stop within a window")) {
        struct child *target =
            start(test, NULL, WORDS("await_window", "outrun_if_probed", "pause_here", "steady"));
        struct trace *trace =
            modal_attach(test, target, WORDS("--heap", "windowed", "--cpu", "off", "-i", "1s"));

        target_resume(target);
        target_await(target);
        run_while_stopped(trace);
        target_resume(target);
        trace_pass_site(trace, "kept");
        trace_finish(trace);
        if (strstr(trace->output, "missed the window"))
            continue;
        /* Its frees went unseen, so nothing of that window may count. */
        assert_sum(folded_view(trace, "alloc", "count"), "*;churn", 0);
        assert_nothing_lost(trace);
        return;
    }
}

/* The target fails unless it gets its speed back. Returns whether memtrace got no CPU till then. */
static bool outrun_in_real_time(struct test *test)
{
    const char *const *pinned = WORDS("taskset", "-c", "0");
    struct child *target = start(test, pinned, WORDS("outrun_in_real_time", "pause_here"));
    struct trace *trace =
        trace_spawn(test, pinned, WORDS(QUICKLY, "-p", test_format(test, "%d", target->pid)));

    trace_await_start(trace);
    trace->target = target;
    target_resume(target);
    child_await(trace->memtrace, trace->memtrace->err_path, "traced in windows", 1);
    target_resume(target);
    trace_finish(trace);
    return strstr(trace->memtrace->err, LATE);
}

/* The kernel keeps 50 ms a second for ordinary threads, so memtrace is sometimes in time. */
static void a_real_time_target_on_the_same_cpu_is_freed(struct test *test)
{
    for (int tries = 1; !outrun_in_real_time(test); tries++)
        assert_true(tries < 4);
}

static void a_guard_that_is_killed_leaves_a_loss(struct test *test)
{
    struct child *target = start(test, NULL, WORDS("steady"));
    struct trace *trace = modal_attach(test, target, exact_mode.options);

    target_resume(target);
    trace_await_site(trace, "kept");
    assert_int_equal(kill(trace_guard(trace), SIGKILL), 0);
    child_await(trace->memtrace, trace->json_path, "\"unprobed\"", 1);
    target_resume(target);
    trace_finish(trace);
    assert_contains(trace->memtrace->err, "memtrace-guard has been killed");
}

static void fork_until_windows(struct test *test, const char *const *options)
{
    struct child *target = start(test, with_own_libc(test), WORDS("fork_busy_workers"));
    struct trace *trace = modal_attach(test, target, options);
    const char *verdict = test_format(test, "process %d is too busy", target->pid);

    target_resume(target);
    child_await(trace->memtrace, trace->memtrace->err_path, verdict, 1);
    target_resume(target);
    trace_finish(trace);
    assert_string_equal(document_modes(test, trace->summary), "exact+windowed");
}

static void a_quiet_parent_pays_for_the_traps_of_its_children(struct test *test)
{
    fork_until_windows(test, WORDS(QUICKLY));
}

static void followed_children_share_the_credit_of_their_parent(struct test *test)
{
    fork_until_windows(test, WORDS(QUICKLY, "--follow"));
}

static void a_stream_of_forks_leaves_room_for_windows(struct test *test)
{
    struct child *target = start(test, NULL, WORDS("start_forking", "steady"));
    struct trace *trace =
        modal_attach(test, target, WORDS("--heap", "windowed", "--cpu", "off", "-i", "1s"));

    target_resume(target);
    trace_pass_site(trace, "kept");
    trace_finish(trace);
    assert_true(folded_sum(folded_view(trace, "alloc", "count"), "*;steady;repeat;kept") > 0);
}

/* Their sweeps never end, which must not keep those probes in. */
static void children_that_map_memory_make_the_growth_probes_rest(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "mapping-searches");

    struct child *target = start(test, with_own_libc(test), WORDS("start_forking", "pause_here"));
    struct trace *trace = modal_attach(test, target, WORDS("--heap", "windowed", QUICKLY));
    const char *const *query = WORDS("sqlite3", "-cmd", ".timeout 60000", trace->recording,
                                     "SELECT avg(watched_growth) < 0.25 FROM process_epoch");

    target_resume(target);
    trace_await_intervals(trace, 20);
    for (uint64_t deadline = 0; !strchr(command_output(test, query), '1');)
        test_wait(&deadline, "the growth probes to rest");
    target_resume(target);
    trace_finish(trace);
}

/* memtrace's own work costs only a target that has to wait for it, so they share a CPU. */
static void a_budget_that_leaves_no_window_is_explained(struct test *test)
{
    const char *const *pinned = WORDS("taskset", "-c", "0");
    const char *const *program = WORDS(target_path(test, "busy"), "--rate", "1000");
    struct child *target = child_start(test, test_join(test, pinned, program));

    child_await(target, target->out_path, "ready\n", 1);

    struct trace *trace = trace_spawn(test, pinned,
                                      WORDS("--heap", "windowed", "--budget", "0.01%", QUICKLY,
                                            "-p", test_format(test, "%d", target->pid)));
    trace_await_start(trace);
    child_await(trace->memtrace, trace->memtrace->err_path,
                "has had no window for 10 s, since memtrace's own work", 1);
    trace_stop(trace, SIGTERM);
}

static int64_t bytes_read(struct test *test, const struct trace *trace)
{
    return text_number(file_read(test, test_format(test, "/proc/%d/io", trace->memtrace->pid)),
                       "rchar: ");
}

static void many_mappings_are_not_read_at_every_cut(struct test *test)
{
    struct child *target = start(test, NULL, WORDS("map_many", "steady"));

    target_resume(target);
    target_await(target);

    size_t size = strlen(file_read(test, test_format(test, "/proc/%d/maps", target->pid)));
    /* Each scan reads them too, as often as spare CPU time allows. */
    struct trace *trace =
        modal_attach(test, target, WORDS("--heap", "windowed", "--scan", "off", QUICKLY));
    trace_await_site(trace, "kept");
    trace_await_intervals(trace, 2);

    int64_t before = bytes_read(test, trace);
    trace_await_intervals(trace, 20);
    assert_in_range(bytes_read(test, trace) - before, 0, 3 * size);
    target_resume(target);
    trace_finish(trace);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(ATTACHED, exact_tracing_ends_while_memtrace_is_stopped),
        TEST(a_child_is_freed_while_memtrace_is_stopped),
        TEST(a_followed_child_is_freed_while_memtrace_is_stopped),
        TEST(a_window_ends_while_memtrace_is_stopped),
        TEST(a_real_time_target_on_the_same_cpu_is_freed),
        TEST(a_guard_that_is_killed_leaves_a_loss),
        TEST(a_quiet_parent_pays_for_the_traps_of_its_children),
        TEST(followed_children_share_the_credit_of_their_parent),
        TEST(a_stream_of_forks_leaves_room_for_windows),
        TEST(children_that_map_memory_make_the_growth_probes_rest),
        TEST(a_budget_that_leaves_no_window_is_explained),
        TEST(many_mappings_are_not_read_at_every_cut),
    };

    return tests_run(tests, COUNT_OF(tests));
}
