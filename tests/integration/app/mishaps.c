/* What has been counted stays readable when the target dies or an output fails. */
#include "tests/support/modes.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define CGROUPS "/sys/fs/cgroup"

static void await_death(struct trace *trace)
{
    struct test *test = trace->test;

    assert_int_equal(child_wait(test, trace->target)->status, 128 + SIGKILL);
    if (trace->memtrace != trace->target)
        child_finish(test, trace->memtrace);
    trace->output = trace->target->out;
    trace->summary = recording_summary(test, trace->recording);
    assert_true(json_is_true(json_object_get(trace->summary, "finished")));
    assert_nothing_lost(trace);
}

static void a_killed_target_is_recorded_to_its_last_allocation(struct test *test)
{
    struct trace *trace =
        trace_start(test, WORDS(target_path(test, "victim"), "be_killed"), WORDS("-i", "1h"));

    await_death(trace);
    assert_ledger(trace);
    assert_sum(folded_view(trace, "live", "requested"), "*;main;play;be_killed;last_words",
               1000 * 200);
}

static void a_target_killed_between_windows_is_recorded(struct test *test)
{
    struct trace *trace =
        modal_start(test, WORDS(target_path(test, "victim"), "steady"), windowed_mode.options);

    trace_await_site(trace, "kept");
    assert_int_equal(kill(trace->target->pid, SIGKILL), 0);
    await_death(trace);
    assert_traced(trace, &windowed_mode, "*;main;play;steady;repeat;kept");
}

/* Leaving its cgroup would free the target of the limits that the tests run under. */
static void a_target_killed_for_memory_is_recorded(struct test *test)
{
    if (!getenv("MEMTRACE_TEST_GUEST"))
        test_skip("changes the machine's cgroups, so it runs only under tools/guest");

    const char *group = test_format(test, CGROUPS "/memtrace-test.%d", getpid());
    struct child *target =
        child_start(test, WORDS(target_path(test, "victim"), "run_out_of_memory"));

    target_await(target);
    file_write(CGROUPS "/cgroup.subtree_control", "+memory");
    assert_int_equal(mkdir(group, 0755), 0);
    file_write(test_format(test, "%s/memory.max", group), "32M");
    file_write(test_format(test, "%s/cgroup.procs", group), test_format(test, "%d", target->pid));
    struct trace *trace = trace_attach(test, target, NULL);
    target_resume(target);
    await_death(trace);
    assert_contains(
        command_output(test, WORDS("cat", test_format(test, "%s/memory.events", group))),
        "oom_kill 1\n");
    assert_int_equal(rmdir(group), 0);

    int64_t blocks = (int64_t)text_occurrences(trace->output, "hoarded\n");
    assert_in_range(blocks, 16, 33);
    assert_sum(folded_view(trace, "live", "requested"), "*;main;play;run_out_of_memory;hoard",
               blocks << 20);
}

/* ---- Outputs ---- */

/* A target that will make ten blocks of 1000 bytes and then wait. */
static struct child *start_phases(struct test *test)
{
    struct child *target = child_start(test, WORDS(target_path(test, "history"), "two_phases"));

    target_await(target);
    return target;
}

static const char *const *attach_to(struct test *test, const struct child *target)
{
    return test_join(test, exact_mode.options, WORDS("-p", test_format(test, "%d", target->pid)));
}

static void record_first_phase(struct trace *trace, struct child *target)
{
    trace_await_start(trace);
    target_resume(target);
    target_await(target);
    trace_await_intervals(trace, 3);
}

static void assert_first_phase_readable(struct trace *trace, struct child *target)
{
    assert_sum(folded_view(trace, "live", "requested"), "*;two_phases;early", 10 * 1000);
    target_resume(target);
    assert_contains(child_finish(trace->test, target), "done\n");
}

static void a_recording_is_read_while_it_is_written(struct test *test)
{
    struct child *target = start_phases(test);
    struct trace *trace = trace_attach(test, target, WORDS("-i", "5ms"));

    record_first_phase(trace, target);
    for (int i = 0; i < 10; i++) {
        json_t *summary = recording_summary(test, trace->recording);

        assert_true(json_is_false(json_object_get(summary, "finished")));
        assert_int_equal(document_number(summary, "totals.live_requested"), 10 * 1000);
    }
    assert_first_phase_readable(trace, target);
    trace_finish(trace);
    assert_ledger(trace);
}

static void a_killed_windowed_memtrace_leaves_an_unfinished_recording(struct test *test)
{
    struct trace *trace =
        modal_start(test, WORDS(target_path(test, "victim"), "steady"), windowed_mode.options);

    trace_await_site(trace, "kept");
    trace_await_intervals(trace, 1);
    child_kill(trace->memtrace);
    trace->summary = recording_summary(test, trace->recording);
    assert_true(json_is_false(json_object_get(trace->summary, "finished")));
    assert_traced(trace, &windowed_mode, "*;main;play;steady;repeat;kept");
    assert_contains(command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording)),
                    "unfinished");
}

static void a_full_disk_is_named_and_leaves_the_recording_readable(struct test *test)
{
    const char *disk = file_path(test, "disk");
    struct child *target = start_phases(test);

    assert_int_equal(mkdir(disk, 0755), 0);
    struct child *holder = child_start(
        test, WORDS("unshare", "--mount", "sh", "-ec",
                    "mount -t tmpfs -o size=2m tmpfs \"$0\"; echo waiting; exec cat", disk));
    target_await(holder);

    const char *const *inside =
        WORDS("nsenter", test_format(test, "--mount=/proc/%d/ns/mnt", holder->pid), "--wd=.");
    const char *recording = test_format(test, "%s/trace.db", disk);
    struct trace *trace = trace_spawn(
        test, inside,
        test_join(test, attach_to(test, target), WORDS("-q", "-i", "10ms", "-o", recording)));
    record_first_phase(trace, target);

    const char *filler = test_format(test, "of=%s/filler", disk);
    child_wait(test,
               child_start(test, test_join(test, inside, WORDS("dd", "if=/dev/zero", filler))));
    /* Its files can still take some intervals in the room that they have. */
    assert_int_equal(child_wait(test, trace->memtrace)->status, 1);
    assert_contains(trace->memtrace->err, recording);
    assert_contains(trace->memtrace->err, "space");

    const char *const *report = WORDS(TEST_MEMTRACE, "report", recording, "--json");
    json_t *summary = document_parse(test, command_output(test, test_join(test, inside, report)));
    assert_true(json_is_false(json_object_get(summary, "finished")));
    assert_int_equal(document_number(summary, "totals.live_requested"), 10 * 1000);
    target_resume(target);
    assert_contains(child_finish(test, target), "done\n");
}

static void a_closed_pipe_is_named_and_leaves_the_recording_readable(struct test *test)
{
    const char *pipe = file_path(test, "pipe");
    struct child *target = start_phases(test);

    assert_int_equal(mkfifo(pipe, 0600), 0);
    struct child *reader = child_start(test, WORDS("cat", pipe));
    struct trace *trace =
        trace_spawn(test, WORDS("sh", "-c", "exec \"$@\" >\"$0\"", pipe), attach_to(test, target));
    record_first_phase(trace, target);
    child_kill(reader);
    assert_int_equal(child_wait(test, trace->memtrace)->status, 1);
    assert_contains(trace->memtrace->err, "pipe");
    assert_first_phase_readable(trace, target);
}

static const char *plant(struct test *test, const char *name, const char *destination)
{
    const char *path = file_path(test, name);

    assert_int_equal(symlink(destination, path), 0);
    assert_int_equal(lchown(path, NOBODY, NOBODY), 0);
    return path;
}

static struct child *run_briefly(struct test *test, const struct child *target,
                                 const char *const *options)
{
    const char *const *brief = WORDS(TEST_MEMTRACE, "--force", "-d", "10ms");

    return child_wait(test, child_start(test, test_join(test, test_join(test, brief, options),
                                                        attach_to(test, target))));
}

static void assert_link_refused(const struct child *memtrace)
{
    assert_int_equal(memtrace->status, 1);
    assert_contains(memtrace->err, "symbolic link");
}

static void outputs_do_not_follow_another_users_link(struct test *test)
{
    const char *precious = file_path(test, "precious"), *recording = file_path(test, "own.db");
    const char *link = plant(test, "link", precious);
    const char *beyond = test_format(test, "%s/precious", plant(test, "way", test->directory));
    struct child *target = start_phases(test);

    file_write(precious, "precious");
    assert_link_refused(run_briefly(test, target, WORDS("-o", link)));
    assert_link_refused(run_briefly(test, target, WORDS("-o", beyond)));
    assert_link_refused(run_briefly(test, target, WORDS("-o", recording, "--json", link)));
    assert_link_refused(run_briefly(test, target, WORDS("-o", recording, "--csv", link)));

    /* SQLite makes these names itself. */
    plant(test, "own.db-wal", precious);
    plant(test, "own.db-shm", precious);
    plant(test, "own.db-journal", precious);
    assert_int_equal(run_briefly(test, target, WORDS("-o", recording))->status, 0);
    assert_link_refused(
        child_wait(test, child_start(test, WORDS(TEST_MEMTRACE, "export", recording, "--format",
                                                 "folded", "-o", link))));
    assert_string_equal(file_read(test, precious), "precious");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(EITHER_WAY, a_killed_target_is_recorded_to_its_last_allocation),
        TEST(a_target_killed_between_windows_is_recorded),
        TEST(a_target_killed_for_memory_is_recorded),
        TEST(a_recording_is_read_while_it_is_written),
        TEST(a_killed_windowed_memtrace_leaves_an_unfinished_recording),
        TEST(a_full_disk_is_named_and_leaves_the_recording_readable),
        TEST(a_closed_pipe_is_named_and_leaves_the_recording_readable),
        TEST(outputs_do_not_follow_another_users_link),
    };

    return tests_run(tests, COUNT_OF(tests));
}
