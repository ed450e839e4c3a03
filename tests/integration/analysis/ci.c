/* --fail-on-leak and --suppressions, as a CI job uses them. */
#include "tests/support/harness.h"

#include <signal.h>
#include <string.h>

#define LEAKED 23
#define DOUBTED 24

static struct child *memtrace(struct test *test, const char *const *options)
{
    return child_wait(test, child_start(test, test_join(test, WORDS(TEST_MEMTRACE), options)));
}

static void assert_verdict(const struct child *child, int status, const char *words)
{
    assert_contains(child->err, words);
    assert_int_equal(child->status, status);
}

static struct child *launch(struct test *test, const char *const *options,
                            const char *const *command)
{
    const char *const *always =
        WORDS("-q", "--force", "-o", file_path(test, "run.db"), "--fail-on-leak", "0");

    return memtrace(test, test_join(test, test_join(test, always, options),
                                    test_join(test, WORDS("--"), command)));
}

static struct child *report(struct test *test, const char *const *options)
{
    return memtrace(test, test_join(test, WORDS("report", file_path(test, "run.db")), options));
}

static void what_the_runtimes_keep_is_no_leak(struct test *test)
{
    static const char *const names[] = {"tidy", "tidy-jemalloc", "tidy-static"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct child *run = launch(test, NULL, WORDS(target_path(test, names[i])));

        assert_verdict(run, 0, "leak check passed: 0 bytes in 0 blocks leaked");
        assert_contains(run->err, "runtimes keep for themselves");
    }
}

/* Each of these is a few calls, or many that make libc keep nothing more. */
static void assert_healthy_habits_pass(struct test *test)
{
    assert_verdict(
        launch(test, NULL,
               WORDS(target_path(test, "hoards"), "variables", "10", "same-values", "500",
                     "large-values", "1", "putenv", "10", "pool", "16", "libraries", "3",
                     "same-library", "50", "same-locales", "50", "domains", "3", "lookups", "50",
                     "zones", "3", "atexit", "500", "atfork", "10", "keys", "40")),
        0, "leak check passed");
}

static void what_a_runtime_keeps_once_passes_however_often_it_is_used(struct test *test)
{
    assert_healthy_habits_pass(test);
    /* glibc still has all their stacks, and with each a block. */
    assert_verdict(launch(test, NULL, WORDS(target_path(test, "hoards"), "small-pool", "50")), 0,
                   "leak check passed");
}

static void threads_that_run_until_the_exit_pass_unless_they_are_hundreds(struct test *test)
{
    const char *hoards = target_path(test, "hoards");

    assert_verdict(launch(test, NULL, WORDS(hoards, "workers", "32")), 0, "leak check passed");
    assert_verdict(report(test, WORDS("--fail-on-leak", "0")), 0, "leak check passed");
    assert_verdict(launch(test, WORDS("--follow"), WORDS(hoards, "fork", "1", "workers", "32")), 0,
                   "0 bytes in 0 blocks");
    assert_verdict(launch(test, NULL, WORDS(hoards, "workers", "300")), LEAKED, "never ended");
}

/* Records no mappings, as a launch without --fail-on-leak does, and judges the recording. */
static struct child *judge_later(struct test *test, const char *kind, const char *count)
{
    command_output(test, WORDS(TEST_MEMTRACE, "-q", "--force", "-o", file_path(test, "run.db"),
                               "--", target_path(test, "hoards"), kind, count));
    return report(test, WORDS("--fail-on-leak", "0", "--fail-on-doubt"));
}

static void without_mappings_threads_that_may_have_been_joined_are_a_doubt(struct test *test)
{
    assert_verdict(judge_later(test, "small-pool", "4"), 0, "leak check passed");

    struct child *joined = judge_later(test, "small-pool", "8");
    assert_verdict(joined, DOUBTED, "record with --mmap");
    assert_contains(joined->err, "in 8 blocks of threads that may have been joined");
    assert_verdict(report(test, WORDS("--fail-on-leak", "0")), 0, "inconclusive: 0 bytes");
    assert_verdict(report(test, WORDS("--fail-on-leak", "1M")), 0, "leak check passed");
}

static void without_mappings_more_threads_than_could_be_innocent_are_a_leak(struct test *test)
{
    /* 40 MiB hold 2,560 stacks of 16 KiB, and 256 threads may still run. */
    assert_verdict(judge_later(test, "small-threads", "2816"), DOUBTED, "record with --mmap");
    assert_verdict(judge_later(test, "small-threads", "2817"), LEAKED, "never joined");
    assert_verdict(launch(test, NULL, WORDS(target_path(test, "hoards"), "threads", "1000")),
                   LEAKED, "never joined");
}

static void what_a_runtime_keeps_again_and_again_is_a_leak(struct test *test)
{
    static const char *const kinds[][3] = {
        {"large-values", "2", "set_large_value"},
        {"variables", "20", "set_variable"},
        {"deep-values", "20", "set_ever_deeper"},
        {"zones", "100", "set_zone"},
        {"putenv", "1000", "put_variable"},
        {"threads", "5", "abandon_thread"},
        {"libraries", "20", "load_copy"},
        {"locales", "200", "try_locale"},
        {"domains", "20", "bind_domain"},
        {"atfork", "500", "add_fork_handler"},
        {"keys", "800", "add_key"},
        {"streams", "4", "_IO_file_doallocate"},
    };
    const char *const *command = WORDS(target_path(test, "hoards"));

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        command = test_join(test, command, WORDS(kinds[i][0], kinds[i][1]));
    assert_verdict(launch(test, NULL, command), LEAKED, "repeated calls have added up");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_verdict(report(test, WORDS("--fail-on-leak", "0", "--focus", kinds[i][2])), LEAKED,
                       "leak check failed");
    assert_verdict(report(test, WORDS("--fail-on-leak", "0", "--focus", "abandon_thread")), LEAKED,
                   "in 5 blocks never freed by hoards (pid ");
    assert_verdict(report(test, WORDS("--fail-on-leak", "0", "--focus", "abandon_thread")), LEAKED,
                   "a thread that was never joined or never ended\n");
}

static void strip_libc(struct test *test)
{
    const char *libc = command_output(test, WORDS("gcc", "-print-file-name=libc.so.6"));

    libc = test_format(test, "%.*s", (int)strcspn(libc, "\n"), libc);
    command_output(test, WORDS("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc,
                               file_path(test, "libc.so.6")));
    test_setenv(test, "LD_LIBRARY_PATH", test->directory);
}

static void without_libcs_symbols_the_usual_calls_still_pass(struct test *test)
{
    strip_libc(test);
    assert_verdict(launch(test, NULL, WORDS(target_path(test, "tidy"))), 0, "leak check passed");
    assert_healthy_habits_pass(test);
    assert_verdict(launch(test, NULL, WORDS(target_path(test, "hoards"), "large-values", "2")),
                   LEAKED, "__add_to_environ");
}

static void without_libcs_symbols_the_verdict_asks_for_them(struct test *test)
{
    strip_libc(test);

    struct child *run = launch(test, NULL, WORDS(target_path(test, "tidy"), "convert"));
    assert_verdict(run, LEAKED, "libc6-dbg");
    assert_null(strstr(run->err, "_IO_file_doallocate"));
    assert_null(strstr(run->err, "setlocale"));
}

static void one_lost_block_fails_and_is_shown(struct test *test)
{
    struct child *run = launch(test, NULL, WORDS(target_path(test, "tidy"), "block"));

    /* glibc gives exactly 1,000 bytes for 1,000. */
    assert_verdict(run, LEAKED, "leak check failed: 1,000 bytes in 1 block leaked");
    assert_true(text_matches(run->err, "*never freed by tidy (pid *lose_block *tidy.cpp:*"));
    assert_verdict(report(test, WORDS("--fail-on-leak", "999")), LEAKED, "lose_block");
    assert_verdict(report(test, WORDS("--fail-on-leak", "1000")), 0, "leak check passed");

    struct child *json = report(test, WORDS("--json", "--view", "alloc", "--fail-on-leak", "0"));
    assert_verdict(json, LEAKED, "lose_block");
    assert_non_null(document_parse(test, json->out));
}

static void a_commands_own_failure_comes_first(struct test *test)
{
    assert_verdict(launch(test, NULL, WORDS(target_path(test, "tidy"), "block", "fail")), 3,
                   "leak check failed");
}

static void suppressions_leave_out_only_what_they_name(struct test *test)
{
    const char *path = file_path(test, "known.supp");

    file_write(path, "\xef\xbb\xbf# Known\r\n  leak: ^lose_block$ \r\nlose_through_libc\r\n");
    struct child *run = launch(test, WORDS("--suppressions", path),
                               WORDS(target_path(test, "tidy"), "block", "libc"));
    assert_verdict(run, LEAKED, " in 2 blocks leaked");
    assert_contains(run->err, "known.supp: line 3 is ignored");
    assert_contains(run->err, "1,000 bytes in 1 block that are suppressed");
    assert_contains(run->err, "strdup");
    assert_null(strstr(run->err, "lose_block"));

    file_write(path, "leak:lose_*\n");
    struct child *again =
        report(test, WORDS("--suppressions", path, "--fail-on-leak", "0", "-T", "0"));
    assert_verdict(again, 0, "leak check passed");
    assert_null(strstr(again->out, "lose_"));
    assert_contains(memtrace(test, WORDS("export", file_path(test, "run.db"), "--format", "jeprof",
                                         "--suppressions", path, "-o", "-"))
                        ->out,
                    "# memtrace: suppressed: ");
    assert_contains(report(test, WORDS("-T", "0"))->out, "lose_block");
    assert_verdict(report(test, WORDS("--suppressions", file_path(test, "run.db"))), 1, "not text");
}

static void a_pass_that_proves_nothing_says_so(struct test *test)
{
    const char *const *leaky = WORDS(target_path(test, "tidy"), "block");
    struct child *run = launch(test, WORDS("--heap", "sampled"), leaky);

    assert_verdict(run, 0, "leak check inconclusive");
    assert_contains(run->err, "leak check incomplete: too short a time");
    assert_contains(run->err, "processes; use --heap exact");
    assert_verdict(report(test, WORDS("--fail-on-leak", "0", "--fail-on-doubt")), DOUBTED,
                   "inconclusive");
    assert_verdict(report(test, WORDS("--fail-on-doubt")), 2, "--fail-on-leak");
    assert_verdict(launch(test, WORDS("--min-size", "2k"), leaky), 0, "leak check inconclusive");
    assert_contains(launch(test, WORDS("--max-blocks", "4"), leaky)->err, "); raise --max-blocks");
}

static void time_that_was_not_recorded_is_a_doubt(struct test *test)
{
    const char *tidy = target_path(test, "tidy");

    assert_verdict(launch(test, WORDS("--fail-on-doubt", "--start-on", "lose_through_libc"),
                          WORDS(tidy, "block")),
                   DOUBTED, "never started");
    assert_verdict(report(test, WORDS("--fail-on-leak", "0")), 0, "leak check inconclusive");
    assert_verdict(launch(test, WORDS("--fail-on-doubt", "--stop-on", "lose_block"),
                          WORDS(tidy, "block", "libc")),
                   DOUBTED, "was stopped");
}

static void an_exec_of_a_program_without_a_known_allocator_is_a_doubt(struct test *test)
{
    const char *stripped = file_path(test, "stripped");

    command_output(test, WORDS("strip", "-o", stripped, target_path(test, "tidy-static")));
    assert_verdict(launch(test, WORDS("--fail-on-doubt"), WORDS("env", stripped, "block")), DOUBTED,
                   "no known allocator");
    assert_verdict(launch(test, WORDS("--fail-on-doubt"), WORDS("env", "true")), 0,
                   "leak check passed");
}

static void an_untraced_child_is_a_doubt(struct test *test)
{
    const char *script = test_format(test, "%s block; exit 0", target_path(test, "tidy"));

    assert_contains(launch(test, NULL, WORDS("sh", "-c", script))->err,
                    "incomplete: a child process was not traced");
    assert_verdict(report(test, WORDS("--fail-on-leak", "1M", "--fail-on-doubt")), DOUBTED,
                   "a child process was not traced");
}

static void a_followed_child_that_ran_early_has_its_own_remedy(struct test *test)
{
    /* Each ends at once, so not all can have had their probes. */
    const char *script = "for i in 1 2 3 4 5 6 7 8; do (:) & done; wait";

    assert_contains(launch(test, WORDS("--follow"), WORDS("sh", "-c", script))->err,
                    "a child's first moments can be missed under --follow");
}

static void a_followed_child_that_had_no_window_is_a_doubt(struct test *test)
{
    const char *const *options = WORDS("--follow", "--heap", "windowed", "--budget", "0.01%");

    assert_contains(launch(test, options, WORDS("sh", "-c", "(:); :"))->err,
                    "ran before its probes were in place");
}

static void a_child_that_keep_has_dropped_is_still_a_doubt(struct test *test)
{
    struct trace *trace =
        trace_launch(test, WORDS("sh", "-c", "/bin/true; echo left; read line; exit 0"),
                     WORDS("-i", "100ms", "--keep", "300ms"));

    child_await(trace->target, trace->target->out_path, "left\n", 1);
    trace_await_intervals(trace, 12);
    trace_stop(trace, SIGTERM);
    assert_verdict(memtrace(test, WORDS("report", trace->recording, "--fail-on-leak", "1G",
                                        "--fail-on-doubt")),
                   DOUBTED, "--keep dropped the start");
}

static void a_focus_that_matches_nothing_is_a_doubt(struct test *test)
{
    assert_verdict(
        launch(test, WORDS("--fail-on-doubt"), WORDS(target_path(test, "tidy"), "block")), LEAKED,
        "failed");
    assert_verdict(
        report(test, WORDS("--fail-on-leak", "0", "--fail-on-doubt", "--focus", "lose_blok")),
        DOUBTED, "no stack that allocated matches");
    assert_verdict(
        report(test, WORDS("--fail-on-leak", "0", "--fail-on-doubt", "--focus", "setlocale")), 0,
        "leak check passed");
}

static void a_closed_pipe_does_not_lose_the_verdict(struct test *test)
{
    /* The reader has gone before memtrace starts. */
    const char *script = "import os, sys; r, w = os.pipe(); os.close(r); os.dup2(w, 1); "
                         "os.execv(sys.argv[1], sys.argv[1:])";

    launch(test, NULL, WORDS(target_path(test, "tidy"), "block"));
    assert_verdict(child_wait(test, child_start(test, WORDS("python3", "-c", script, TEST_MEMTRACE,
                                                            "report", file_path(test, "run.db"),
                                                            "--fail-on-leak", "0"))),
                   LEAKED, "leak check failed");
}

static void only_suspects_count_in_a_running_process(struct test *test)
{
    struct child *busy =
        busy_start(test, WORDS("--paced", "--rate", "2000", "--leak", "10", "--cache", "100"));
    struct trace *trace =
        trace_attach(test, busy, WORDS("-q", "-i", "250ms", "--fail-on-leak", "0"));
    const char *path = file_path(test, "known.supp");

    trace_await_verdict(trace);
    assert_int_equal(kill(trace->memtrace->pid, SIGINT), 0);

    struct child *run = child_wait(test, trace->memtrace);
    assert_verdict(run, LEAKED, "leak_small");
    assert_int_equal(text_occurrences(run->err, "old and still growing in"), 1);
    /* The diagnosis follows the check, also with -q, and its command comes last. */
    assert_true(text_matches(run->err, "*leak check failed*\nmemtrace: Memory grows by *leak_small*"
                                       "\nmemtrace: sudo memtrace scan -p *"));
    file_write(path, "leak:^leak_small$\n");
    assert_verdict(memtrace(test, WORDS("report", trace->recording, "--suppressions", path,
                                        "--fail-on-leak", "0")),
                   0, "leak check passed");
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(what_the_runtimes_keep_is_no_leak),
        TEST(what_a_runtime_keeps_once_passes_however_often_it_is_used),
        TEST(threads_that_run_until_the_exit_pass_unless_they_are_hundreds),
        TEST(without_mappings_threads_that_may_have_been_joined_are_a_doubt),
        TEST(without_mappings_more_threads_than_could_be_innocent_are_a_leak),
        TEST(what_a_runtime_keeps_again_and_again_is_a_leak),
        TEST(without_libcs_symbols_the_usual_calls_still_pass),
        TEST(without_libcs_symbols_the_verdict_asks_for_them),
        TEST(one_lost_block_fails_and_is_shown),
        TEST(a_commands_own_failure_comes_first),
        TEST(suppressions_leave_out_only_what_they_name),
        TEST(a_pass_that_proves_nothing_says_so),
        TEST(time_that_was_not_recorded_is_a_doubt),
        TEST(an_exec_of_a_program_without_a_known_allocator_is_a_doubt),
        TEST(an_untraced_child_is_a_doubt),
        TEST(a_followed_child_that_ran_early_has_its_own_remedy),
        TEST(a_followed_child_that_had_no_window_is_a_doubt),
        TEST(a_child_that_keep_has_dropped_is_still_a_doubt),
        TEST(a_focus_that_matches_nothing_is_a_doubt),
        TEST(a_closed_pipe_does_not_lose_the_verdict),
        TEST(only_suspects_count_in_a_running_process),
    };

    return tests_run(rows, COUNT_OF(rows));
}
