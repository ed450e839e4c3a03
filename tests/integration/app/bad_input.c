/* Bad input gets one or two lines with the cause and the remedy, and the right exit status. */
#include "tests/support/harness.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FAILURE = 1,
    USAGE = 2,
    NOT_FOUND = 127, /* as in a shell */
};

/* `words` must all be in the message, in either case. */
static void assert_refusal(struct test *test, struct child *child, int status,
                           const char *const *words)
{
    const char *message = child_wait(test, child)->err;
    bool right = child->status == status && !*child->out &&
                 text_matches(message, "memtrace: *\n") && text_occurrences(message, "\n") <= 2;

    for (const char *const *word = words; *word; word++)
        right = right && strcasestr(message, *word);
    if (!right)
        test_fail("expected status %d and one or two lines about \"%s\", but got %d and:\n%s%s",
                  status, words[0], child->status, child->out, message);
}

static void assert_refused(struct test *test, const char *const *arguments, int status,
                           const char *const *words)
{
    assert_refusal(test, child_start(test, test_join(test, WORDS(TEST_MEMTRACE), arguments)),
                   status, words);
}

/* A refused trace leaves no recording behind. */
static void assert_attach_refused(struct test *test, const char *pid, const char *const *words)
{
    const char *recording = file_path(test, "refused.db");

    assert_refused(test, WORDS("-p", pid, "--heap", "exact", "-d", "1", "-o", recording), FAILURE,
                   words);
    assert_int_equal(access(recording, F_OK), -1);
}

static const char *waiting_pid(struct test *test, const char *name)
{
    struct child *target = child_start(test, WORDS(target_path(test, name)));

    target_await(target);
    return test_format(test, "%d", target->pid);
}

static void a_process_that_does_not_exist(struct test *test)
{
    /* The highest id that Linux can give out. */
    assert_true(kill(4194303, 0) < 0 && errno == ESRCH);
    assert_attach_refused(test, "4194303", WORDS("4194303"));
}

static void a_process_that_has_exited(struct test *test)
{
    const char *pid =
        test_format(test, "%d", child_wait(test, child_start(test, WORDS("true")))->pid);

    assert_attach_refused(test, pid, WORDS(pid));
}

static void a_kernel_thread(struct test *test)
{
    if (!getenv("MEMTRACE_TEST_GUEST"))
        test_skip("names a process that is not the test's own: runs where MEMTRACE_TEST_GUEST=1");
    assert_string_equal(file_read(test, "/proc/2/comm"), "kthreadd\n");
    assert_attach_refused(test, "2", WORDS("kernel thread"));
}

static void no_privilege(struct test *test)
{
    const char *pid = waiting_pid(test, "history"), *copy = file_path(test, "memtrace");

    command_output(test, WORDS("install", TEST_MEMTRACE, copy));
    assert_refusal(test,
                   child_start_as(test, NOBODY, WORDS(copy, "-p", pid, "-d", "1", "--no-record")),
                   FAILURE, WORDS("sudo"));
}

static void a_kernel_without_btf(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "btf");
    assert_attach_refused(test, waiting_pid(test, "history"), WORDS("BTF"));
}

static void a_process_with_no_allocator(struct test *test)
{
    assert_attach_refused(test, waiting_pid(test, "freestanding/bare"), WORDS("allocator"));
}

static void a_command_that_does_not_exist(struct test *test)
{
    const char *missing = file_path(test, "missing");

    assert_refused(test, WORDS("--no-record", "--", missing), NOT_FOUND, WORDS(missing));
}

static void a_bad_option_value(struct test *test)
{
    static const char *const options[][2] = {
        {"--interval", "soon"},  {"--interval", "0"},
        {"--interval", "-1s"},   {"--duration", "5parsecs"},
        {"--top", "-3"},         {"--heap", "psychic"},
        {"--max-blocks", "0"},   {"--max-blocks", "99999999999999999999"},
        {"-p", "twelve"},        {"--budget", "0%"},
        {"--budget", "-1%"},     {"--budget", "101%"},
        {"--budget", "nan"},     {"--budget", "2%%"},
        {"--sample-bytes", "0"},
    };
    const char *pid = waiting_pid(test, "history");

    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_refused(test,
                       WORDS(options[i][0], options[i][1], "-p", pid, "-d", "1", "--no-record"),
                       USAGE, WORDS(options[i][1]));
    assert_refused(test, WORDS("--frobnicate"), USAGE, WORDS("--frobnicate"));
    assert_refused(test, WORDS("-p", pid, "--no-record", "--", "true"), USAGE, WORDS("-p"));
}

static void a_bad_selection_or_export(struct test *test)
{
    static const char *const options[][2] = {
        {"--view", "sideways"}, {"--weight", "heavy"}, {"--from", "dawn"},
        {"--older", "old"},     {"--focus", "(open"},  {"--format", "vinyl"},
    };
    const char *recording = trace_scenario(test, "history", "spike")->recording;
    const char *const *export = WORDS("export", recording, "--format", "folded", "-o");

    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_refused(test, test_join(test, export, WORDS("-", options[i][0], options[i][1])),
                       USAGE, WORDS(options[i][1]));
    assert_refused(test, test_join(test, export, WORDS("/dev/full")), FAILURE, WORDS("space"));

    /* An export onto its own recording must not destroy it. */
    const char *const *checksum = WORDS("cksum", recording);
    const char *before = command_output(test, checksum);
    const char *const *onto_itself = test_join(test, export, WORDS(recording));
    struct child *child = child_start(test, test_join(test, WORDS(TEST_MEMTRACE), onto_itself));
    assert_in_range(child_wait(test, child)->status, FAILURE, USAGE);
    assert_string_equal(command_output(test, checksum), before);
}

static void an_output_that_cannot_be_written(struct test *test)
{
    const char *pid = waiting_pid(test, "history"), *path = file_path(test, "missing/out");
    const char *const *attach = WORDS("-p", pid, "-d", "1");

    assert_refused(test, test_join(test, attach, WORDS("-o", path)), FAILURE, WORDS(path));
    assert_refused(test, test_join(test, attach, WORDS("--no-record", "--json", path)), FAILURE,
                   WORDS(path));
    assert_refused(test, test_join(test, attach, WORDS("--no-record", "--csv", path)), FAILURE,
                   WORDS(path));
}

static void an_existing_file_is_overwritten_only_with_force(struct test *test)
{
    const char *pid = waiting_pid(test, "history"), *path = file_path(test, "precious.db");

    file_write(path, "precious");
    assert_refused(test, WORDS("-p", pid, "-d", "1", "-o", path), FAILURE, WORDS(path, "--force"));
    assert_string_equal(file_read(test, path), "precious");
    command_output(test, WORDS(TEST_MEMTRACE, "-p", pid, "-d", "100ms", "-o", path, "--force"));
    command_output(test, WORDS(TEST_MEMTRACE, "report", path));
}

static void a_file_that_is_no_recording(struct test *test)
{
    const char *path = file_path(test, "other.db");

    assert_refused(test, WORDS("report", path), FAILURE, WORDS(path));
    assert_int_equal(access(path, F_OK), -1);
    assert_refused(test, WORDS("report", test->directory), FAILURE, WORDS(test->directory));
    file_write(path, "");
    assert_refused(test, WORDS("report", path), FAILURE, WORDS("recording", path));
    command_output(test, WORDS("sqlite3", path, "create table fruit(name)"));
    assert_refused(test, WORDS("report", path), FAILURE, WORDS("recording", path));
    file_write(path, "A shopping list, long enough to be mistaken for a header.\n");
    assert_refused(test, WORDS("report", path), FAILURE, WORDS("recording", path));
}

static void a_recording_that_is_newer_or_cut_short(struct test *test)
{
    const char *recording = trace_scenario(test, "history", "spike")->recording;
    const char *cut = file_path(test, "cut.db");

    command_output(test, WORDS("cp", recording, cut));
    assert_int_equal(truncate(cut, 5000), 0);
    assert_refused(test, WORDS("report", cut), FAILURE, WORDS(cut));

    command_output(test, WORDS("sqlite3", recording, "pragma user_version = 9999"));
    assert_refused(test, WORDS("report", recording), FAILURE, WORDS("newer"));
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(a_process_that_does_not_exist),
        TEST(a_process_that_has_exited),
        TEST(a_kernel_thread),
        TEST(no_privilege),
        TEST(a_kernel_without_btf),
        TEST(a_process_with_no_allocator),
        TEST(a_command_that_does_not_exist),
        TEST(a_bad_option_value),
        TEST(a_bad_selection_or_export),
        TEST(an_output_that_cannot_be_written),
        TEST(an_existing_file_is_overwritten_only_with_force),
        TEST(a_file_that_is_no_recording),
        TEST(a_recording_that_is_newer_or_cut_short),
    };

    return tests_run(tests, COUNT_OF(tests));
}
