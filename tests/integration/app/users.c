/* What memtrace does for the user who ran sudo, and what it takes from other users. */
#include "tests/support/harness.h"

#include <sys/stat.h>
#include <unistd.h>

static struct child *run(struct test *test, const char *const *command)
{
    return child_wait(test, child_start(test, command));
}

static void under_sudo_the_command_runs_as_the_invoker(struct test *test)
{
    const char *script = "test \"$(id -u) $(id -ru) $(id -G) $USER $HOME\" = "
                         "\"65534 65534 $(id -G nobody) nobody $(echo ~nobody)\"";

    command_output(test, WORDS("env", "SUDO_UID=65534", "SUDO_GID=65534", TEST_MEMTRACE, "-q",
                               "--no-record", "--", "sh", "-c", script));
    struct child *memtrace = run(test, WORDS("env", "SUDO_UID=4294967295", "SUDO_GID=65534",
                                             TEST_MEMTRACE, "-q", "--no-record", "--", "true"));
    assert_int_equal(memtrace->status, 1);
}

/* The target has made its ten early blocks. */
static void assert_owner_reads_unfinished(struct test *test, const char *reader,
                                          const char *recording)
{
    struct child *export = child_start_as(
        test, NOBODY, WORDS(reader, "export", recording, "--format", "json", "-o", "-"));
    json_t *report = document_parse(test, child_finish(test, export));

    assert_true(json_is_false(json_object_get(report, "finished")));
    assert_int_equal(document_number(report, "totals.live_blocks"), 10);
}

static void its_owner_reads_a_recording_while_written_and_after_a_crash(struct test *test)
{
    const char *reader = file_path(test, "memtrace"), *recording = file_path(test, "r.db");
    const char *alone = file_path(test, "alone.db");
    struct child *target = child_start(test, WORDS(target_path(test, "history"), "two_phases"));
    const char *pid = test_format(test, "%d", target->pid);
    struct trace trace = {.test = test, .json_path = file_path(test, "lines")};

    command_output(test, WORDS("install", TEST_MEMTRACE, reader));
    target_await(target);
    trace.memtrace = child_start(test, WORDS("env", "SUDO_UID=65534", TEST_MEMTRACE, "-p", pid,
                                             "--heap", "exact", "-i", "100ms", "-o", recording,
                                             "--json", trace.json_path));
    child_await(trace.memtrace, trace.memtrace->err_path, "memtrace: tracing", 1);
    target_resume(target);
    target_await(target);
    trace_await_intervals(&trace, 3);

    struct child *second =
        run(test, WORDS(TEST_MEMTRACE, "-p", pid, "-d", "100ms", "-o", recording, "--force"));
    assert_int_equal(second->status, 1);
    assert_contains(second->err, "another memtrace is recording");
    assert_contains(second->err, "choose another name");
    assert_owner_reads_unfinished(test, reader, recording);

    child_kill(trace.memtrace);
    command_output(test, WORDS("cp", "-p", recording, alone));
    assert_owner_reads_unfinished(test, reader, recording);
    assert_owner_reads_unfinished(test, reader, alone);
}

static void link_as(struct test *test, uid_t owner, const char *destination, const char *name)
{
    assert_int_equal(symlink(destination, file_path(test, name)), 0);
    assert_int_equal(lchown(file_path(test, name), owner, owner), 0);
}

static void assert_link_refused(struct test *test, const char *const *outputs)
{
    const char *const *command = test_join(test, WORDS(TEST_MEMTRACE), outputs);
    struct child *memtrace = run(test, test_join(test, command, WORDS("--", "true")));

    assert_int_equal(memtrace->status, 1);
    assert_contains(memtrace->err, "another user's symbolic link");
    assert_contains(memtrace->err, "remove the link");
}

static void only_trusted_links_are_followed(struct test *test)
{
    assert_int_equal(mkdir(file_path(test, "real"), 0755), 0);
    file_write(file_path(test, "real/file"), "kept\n");
    link_as(test, 0, "real", "own");
    link_as(test, NOBODY, "real", "dir");
    link_as(test, NOBODY, "real/file", "link");
    link_as(test, NOBODY, "real/file", "r.db-wal");

    assert_link_refused(test, WORDS("--no-record", "--csv", file_path(test, "link")));
    assert_link_refused(test, WORDS("-o", file_path(test, "dir/r.db")));
    command_output(test, WORDS(TEST_MEMTRACE, "-o", file_path(test, "r.db"), "--csv",
                               file_path(test, "own/rows"), "--", "true"));
    assert_contains(file_read(test, file_path(test, "real/rows")), "timestamp");
    assert_string_equal(file_read(test, file_path(test, "real/file")), "kept\n");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(under_sudo_the_command_runs_as_the_invoker),
        TEST(its_owner_reads_a_recording_while_written_and_after_a_crash),
        TEST(only_trusted_links_are_followed),
    };

    return tests_run(tests, COUNT_OF(tests));
}
