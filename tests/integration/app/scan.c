/* `memtrace scan` as a command: what it writes, what it refuses and how it ends. The figures are
 * those of the scenario `many` of tests/targets/losses.c. */
#include "app/commands/scan.h"
#include "app/cli/parse.h"
#include "app/session/signals.h"
#include "base/terminal.h"
#include "tests/support/harness.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOST_BLOCKS 1000

static const char *pid_of(struct test *test, struct child *target)
{
    target_await(target);
    return test_format(test, "%d", target->pid);
}

static const char *start_loser(struct test *test)
{
    return pid_of(test, child_start(test, WORDS(target_path(test, "losses"), "many")));
}

static struct child *scan(struct test *test, const char *const *options)
{
    return child_wait(test,
                      child_start(test, test_join(test, WORDS(TEST_MEMTRACE, "scan"), options)));
}

static void a_report_on_its_recording_prints_the_same(struct test *test)
{
    const char *first = start_loser(test), *second = start_loser(test);
    const char *pids = test_format(test, "%s,%s", first, second), *path = file_path(test, "db");
    struct child *text = scan(test, WORDS("-p", pids, "-o", path));

    assert_int_equal(text->status, 0);
    assert_int_equal(text_occurrences(text->out, " in 1,000 blocks are certainly lost.\n"), 2);
    assert_string_equal(text->out, command_output(test, WORDS(TEST_MEMTRACE, "report", path)));

    const char *json = scan(test, WORDS("-p", pids, "-o", path, "--force", "--json", "-T1"))->out;
    assert_string_equal(
        json, command_output(test, WORDS(TEST_MEMTRACE, "report", path, "--json", "-T1")));

    const json_t *document = document_parse(test, json), *processes, *process, *part;
    const char *name;
    size_t index;
    assert_int_equal(document_number(document, "scan.lost_blocks"), 2 * LOST_BLOCKS);
    assert_int_equal(json_array_size(processes = json_object_get(document, "processes")), 2);
    json_array_foreach(processes, index, process)
    {
        json_t *own = json_object_get(process, "scan");
        int64_t sum = 0;

        json_object_foreach(json_object_get(own, "parts"), name, part) sum +=
            json_integer_value(part);
        assert_int_equal(sum, document_number(own, "rss") + document_number(own, "swapped"));
        assert_int_equal(document_number(own, "lost_blocks"), LOST_BLOCKS);
        assert_int_equal(json_array_size(json_object_get(own, "top_heap")), 1);
    }
}

/* `words` are in the message, and the file "kept" is as it was. */
static void assert_refused(struct test *test, const char *const *options, int status,
                           const char *words)
{
    struct child *child = scan(test, options);

    assert_contains(child->err, words);
    assert_int_equal(child->status, status);
    assert_int_equal(text_occurrences(child->err, "\n"), 2);
    assert_string_equal(child->out, "");
    assert_string_equal(file_read(test, file_path(test, "kept")), "kept");
}

static const char *other_thread(struct test *test, const char *pid)
{
    DIR *tasks = opendir(test_format(test, "/proc/%s/task", pid));
    const char *thread = pid;

    for (const struct dirent *task; (task = readdir(tasks));)
        if (*task->d_name != '.' && strcmp(task->d_name, pid) != 0)
            thread = test_format(test, "%s", task->d_name);
    closedir(tasks);
    return thread;
}

static void a_wrong_process_or_output_is_refused_before_anything_is_replaced(struct test *test)
{
    const char *pid = start_loser(test), *kept = file_path(test, "kept");
    const char *threads =
        pid_of(test, child_start(test, WORDS("/usr/bin/python3", "-uSc",
                                             "import _thread\n_thread.start_new_thread(input, ())\n"
                                             "print('waiting')\nimport time\ntime.sleep(600)")));
    struct child *zombie = child_start(test, WORDS("true"));
    const char *const wrong[][2] = {
        {"4194303", "cannot scan process 4194303: no such process"},
        {other_thread(test, threads), "it is a thread of process"},
        {test_format(test, "%d", zombie->pid), "it has exited"},
        {pid_of(test, child_start(test, WORDS(target_path(test, "freestanding/narrow")))),
         "32-bit"},
    };

    file_write(kept, "kept");
    assert_int_equal(waitid(P_PID, (id_t)zombie->pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_refused(test, WORDS("-p", pid, "-p", wrong[i][0], "-o", kept, "--force"), 1,
                       wrong[i][1]);
    assert_refused(test, WORDS("-p", pid, "-o", kept), 1, "--force");
    assert_refused(test, WORDS("-p", pid, "-o", "-"), 2, "cannot go to stdout");
    assert_refused(test, WORDS(pid), 2, "put -p before a process id");
    assert_refused(test, WORDS("--json"), 2, "nothing to scan");

    struct child *itself = child_wait(
        test, child_start(test, WORDS("sh", "-c", "exec \"$0\" scan -p $$", TEST_MEMTRACE)));
    assert_int_equal(itself->status, 1);
    assert_contains(itself->err, "it is this memtrace");
}

static void a_user_can_scan_only_their_own_process(struct test *test)
{
    const char *memtrace = file_path(test, "memtrace"), *program = file_path(test, "losses");

    command_output(test,
                   WORDS("install", TEST_MEMTRACE, target_path(test, "losses"), test->directory));

    struct child *refused =
        child_start_as(test, NOBODY, WORDS(memtrace, "scan", "-p", start_loser(test)));
    assert_int_equal(child_wait(test, refused)->status, 1);
    assert_contains(refused->err, "sudo");

    char *scope = file_read_if_any("/proc/sys/kernel/yama/ptrace_scope");
    if (scope && *(char *)test_own(test, scope) != '0')
        test_skip("Yama lets a user read only the descendants of the reader");

    struct child *target = child_start_as(test, NOBODY, WORDS(program, "many"));
    assert_contains(
        child_finish(test, child_start_as(test, NOBODY,
                                          WORDS(memtrace, "scan", "-p", pid_of(test, target)))),
        " in 1,000 blocks are certainly lost.\n");
}

/* The signal comes first, so that no race decides how far the scan gets. */
static void a_signal_leaves_a_partial_report_that_says_so(struct test *test)
{
    const char *path = file_path(test, "report");
    char *argv[] = {"memtrace", "scan", "-p", (char *)start_loser(test), NULL};
    struct arguments arguments;
    struct error error;
    FILE *out = fopen(path, "we");

    assert_int_equal(arguments_parse(argv, &arguments, &error), 0);
    signals_catch();
    raise(SIGTERM);
    assert_int_equal(scan_run(&arguments, out, &error), 0);
    fclose(out);
    arguments_free(&arguments);
    assert_contains(file_read(test, path), "is not known: the scan was stopped");
    assert_contains(file_read(test, path), "files and shared memory");
}

static void progress_comes_in_lines_where_there_is_no_terminal(struct test *test)
{
    const char *path = file_path(test, "log");
    FILE *log = fopen(path, "we");
    int saved = dup(STDERR_FILENO);

    dup2(fileno(log), STDERR_FILENO);

    struct progress progress = progress_begin_anywhere("walking");
    progress.due_ns = 1;
    progress_update(&progress, 1, 4);
    progress.due_ns = 1;
    progress_update(&progress, 5, 4);
    progress_end(&progress);
    dup2(saved, STDERR_FILENO);
    close(saved);
    fclose(log);
    assert_string_equal(file_read(test, path), "memtrace: walking: 25%\nmemtrace: walking: 100%\n");
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST_IN(ATTACHED, a_report_on_its_recording_prints_the_same),
        TEST(a_wrong_process_or_output_is_refused_before_anything_is_replaced),
        TEST(a_user_can_scan_only_their_own_process),
        TEST(a_signal_leaves_a_partial_report_that_says_so),
        TEST(progress_comes_in_lines_where_there_is_no_terminal),
    };

    return tests_run(rows, COUNT_OF(rows));
}
