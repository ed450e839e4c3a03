/* --flame-dir, and --keep on it and on the recording. */
#include "tests/support/harness.h"

#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAMP "2[0-9][0-9][0-9][01][0-9][0-3][0-9]T[0-2][0-9][0-5][0-9][0-6][0-9].[0-9][0-9][0-9]Z"

static const char *in_directory(struct test *test, const char *name)
{
    return test_format(test, "%s/flames/%s", test->directory, name);
}

/* In the order of their names. */
static const char *const *files(struct test *test, const char *pattern)
{
    const char *const *paths = test_join(test, NULL, NULL);
    glob_t found = {0};

    glob(in_directory(test, pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        paths = test_join(test, paths, WORDS(test_format(test, "%s", found.gl_pathv[i])));
    globfree(&found);
    return paths;
}

static const char *const *series(struct test *test, const char *view, const char *extension)
{
    return files(test, test_format(test, "%s." STAMP ".%s", view, extension));
}

static size_t count(const char *const *paths)
{
    size_t length = 0;

    while (paths[length])
        length++;
    return length;
}

static int64_t sum_in(struct test *test, const char *path, const char *pattern)
{
    return folded_sum(folded_parse(test, file_read(test, path)), pattern);
}

static int64_t sum_over(struct test *test, const char *view, const char *pattern)
{
    int64_t sum = 0;

    for (const char *const *path = series(test, view, "folded"); *path; path++)
        sum += sum_in(test, *path, pattern);
    return sum;
}

/* Returns when the target has run its early phase, and waits. */
static struct trace *start_phases(struct test *test, const char *const *options)
{
    const char *const *always = WORDS("--flame-dir", in_directory(test, ""), "-i", "100ms");
    struct trace *trace = trace_start(test, WORDS(target_path(test, "samples"), "phases"),
                                      test_join(test, always, options));

    target_await(trace->target);
    return trace;
}

static void finish_phases(struct trace *trace)
{
    trace_await_intervals(trace, 2);
    target_resume(trace->target);
    target_resume(trace->target);
    trace_finish(trace);
}

static void assert_series_whole(const struct trace *trace, const char *view, const char *extension)
{
    struct test *test = trace->test;
    const char *const *paths = series(test, view, extension);
    char target[PATH_MAX] = "";

    assert_int_equal(count(paths), file_occurrences(trace->json_path, "\n"));
    assert_true(readlink(in_directory(test, test_format(test, "%s.latest.%s", view, extension)),
                         target, sizeof(target) - 1) > 0);
    assert_string_equal(in_directory(test, target), paths[count(paths) - 1]);
}

static void each_interval_has_files_of_each_view_that_add_up_to_the_recording(struct test *test)
{
    static const char *const names[] = {"live", "alloc", "cpu", "wall", "faults", "mmap"};
    struct trace *trace =
        start_phases(test, WORDS("--cpu", "wall", "-F", "999", "--faults", "--mmap"));

    finish_phases(trace);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *view = names[i];
        bool cumulative = !strcmp(view, "live") || !strcmp(view, "mmap");
        const char *latest = in_directory(test, test_format(test, "%s.latest.folded", view));

        assert_series_whole(trace, view, "folded");
        assert_series_whole(trace, view, "svg");
        assert_sum(folded_view(trace, view, "actual"), "*",
                   cumulative ? sum_in(test, latest, "*") : sum_over(test, view, "*"));
    }
    command_output(test, test_join(test, WORDS("xmllint", "--noout"), files(test, "*.svg")));
    assert_int_equal(count(files(test, ".[!.]*")), 0);
    assert_true(sum_over(test, "cpu", "*;phases;late*") > 0);
    assert_int_equal(sum_over(test, "alloc", "*;phases;*"), ledger_total(trace, "alloc", "actual"));
    assert_contains(file_read(test, in_directory(test, "live.latest.svg")), ">early<");
    assert_null(strstr(file_read(test, in_directory(test, "alloc.latest.svg")), ">early<"));
}

static void views_that_are_not_recorded_get_no_files(struct test *test)
{
    test->heap = "off";
    finish_phases(start_phases(test, NULL));
    assert_true(count(files(test, "cpu.*")) > 0);
    assert_int_equal(count(files(test, "*")), count(files(test, "cpu.*")));
}

static void files_appear_only_by_being_renamed(struct test *test)
{
    char events[1 << 16] __attribute__((aligned(8)));
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    size_t renamed = 0;

    assert_int_equal(mkdir(in_directory(test, ""), 0755), 0);
    assert_true(inotify_add_watch(watch, in_directory(test, ""),
                                  IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVED_TO) >= 0);
    finish_phases(start_phases(test, NULL));
    for (ssize_t length; (length = read(watch, events, sizeof(events))) > 0;) {
        for (const char *next = events; next < events + length;) {
            const struct inotify_event *event = (const void *)next;

            if (event->name[0] != '.') {
                assert_int_equal(event->mask, IN_MOVED_TO);
                renamed++;
            }
            next += sizeof(*event) + event->len;
        }
    }
    close(watch);
    /* Each file, and the link to it. */
    assert_true(renamed > 0);
    assert_int_equal(renamed, 2 * count(files(test, "*Z.*")));
}

static void keep_removes_only_our_old_files_and_the_live_heap_stays_right(struct test *test)
{
    const char *foreign = in_directory(test, "live.20000101T000000.000Z.svg");

    assert_int_equal(mkdir(in_directory(test, ""), 0755), 0);
    file_write(foreign, "mine");
    struct trace *trace = start_phases(test, WORDS("--keep", "1s"));
    trace_await_intervals(trace, 2);
    const char *const *first = series(test, "alloc", "folded");
    const char *edited = first[count(first) - 1], *untouched = first[0];
    file_write(edited, "edited 1\n");
    trace_await_intervals(trace, 25);
    finish_phases(trace);

    assert_string_equal(file_read(test, foreign), "mine");
    assert_string_equal(file_read(test, edited), "edited 1\n");
    assert_int_equal(access(untouched, F_OK), -1);

    const json_t *intervals = document_lines(test, trace->json_path);
    int64_t end = document_number(trace->summary, "end_ns");
    size_t recent = 0;
    for (size_t i = 0; i < json_array_size(intervals); i++)
        recent += end - document_number(json_array_get(intervals, i), "end_ns") < (int64_t)NS_PER_S;
    assert_int_equal(count(series(test, "cpu", "svg")), recent);

    int64_t live = ledger_total(trace, "live", "actual");
    assert_int_equal(sum_in(test, in_directory(test, "live.latest.folded"), "*;phases;*"), live);
    assert_sum(folded_view(trace, "live", "actual"), "*;phases;*", live);
    assert_sum(folded_view(trace, "alloc", "count"), "*;phases;early", 0);
    assert_in_range(document_number(trace->summary, "start_ns"), 1, end - NS_PER_S);
}

static void links_in_the_directory_are_not_followed_and_files_not_replaced(struct test *test)
{
    const char *precious = file_path(test, "precious");

    file_write(precious, "precious");
    assert_int_equal(mkdir(in_directory(test, ""), 0755), 0);
    assert_int_equal(symlink(precious, in_directory(test, "live.latest.svg")), 0);
    file_write(in_directory(test, "alloc.latest.svg"), "mine");
    struct trace *trace = start_phases(test, NULL);
    finish_phases(trace);

    assert_string_equal(file_read(test, precious), "precious");
    assert_series_whole(trace, "live", "svg");
    assert_string_equal(file_read(test, in_directory(test, "alloc.latest.svg")), "mine");
    assert_int_equal(text_occurrences(trace->memtrace->err, "cannot make the link"), 1);
}

static struct child *run_as_if_by_sudo(struct test *test, const char *directory)
{
    struct child *target = child_start(test, WORDS(target_path(test, "samples")));

    target_await(target);
    return child_wait(
        test, child_start(test, WORDS("env", "SUDO_UID=4242", "SUDO_GID=4243", TEST_MEMTRACE, "-p",
                                      test_format(test, "%d", target->pid), "-d", "100ms",
                                      "--no-record", "--flame-dir", directory)));
}

static void the_invoking_user_owns_all_that_is_made(struct test *test)
{
    assert_int_equal(run_as_if_by_sudo(test, in_directory(test, ""))->status, 0);
    assert_true(count(files(test, "*")) >= 4);
    for (const char *const *path = test_join(test, files(test, "*"), WORDS(in_directory(test, "")));
         *path; path++) {
        struct stat status;

        assert_int_equal(lstat(*path, &status), 0);
        assert_int_equal(status.st_uid, 4242);
        assert_int_equal(status.st_gid, 4243);
    }
}

static void expect_refusal(struct test *test, const char *directory, const char *cause)
{
    struct child *memtrace = run_as_if_by_sudo(test, directory);

    assert_int_equal(memtrace->status, 1);
    assert_contains(memtrace->err, cause);
    assert_null(strstr(memtrace->err, "memtrace: tracing"));
}

static void an_unusable_directory_is_refused_before_tracing(struct test *test)
{
    const char *link = file_path(test, "link"), *file = file_path(test, "file");

    assert_int_equal(mkdir(in_directory(test, ""), 0755), 0);
    assert_int_equal(symlink("flames", link), 0);
    assert_int_equal(lchown(link, NOBODY, NOBODY), 0);
    file_write(file, "");
    expect_refusal(test, link, "another user's symbolic link");
    expect_refusal(test, test_format(test, "%s/", link), "another user's symbolic link");
    expect_refusal(test, file, "Not a directory");
    expect_refusal(test, file_path(test, "missing/flames"), "No such file");
    assert_int_equal(count(files(test, "*")), 0);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(each_interval_has_files_of_each_view_that_add_up_to_the_recording),
        TEST(views_that_are_not_recorded_get_no_files),
        TEST(files_appear_only_by_being_renamed),
        TEST(keep_removes_only_our_old_files_and_the_live_heap_stays_right),
        TEST(links_in_the_directory_are_not_followed_and_files_not_replaced),
        TEST(the_invoking_user_owns_all_that_is_made),
        TEST(an_unusable_directory_is_refused_before_tracing),
    };

    return tests_run(tests, COUNT_OF(tests));
}
