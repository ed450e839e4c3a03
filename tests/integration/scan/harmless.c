/* A scan leaves the process as it was, and survives what the process does meanwhile. */
#include "tests/support/scanned.h"

#include "process/proc.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NODES 100000 /* as in tests/targets/fragile.c */

static const char *read_proc(struct test *test, pid_t pid, const char *file)
{
    return test_own(test, proc_text(pid, file));
}

/* A thread that is stopped or signalled has to run for it, and to go to sleep again. */
static int64_t context_switches(struct test *test, pid_t pid)
{
    struct pids threads = {0};
    int64_t count = 0;

    proc_threads(pid, &threads);
    test_own(test, threads.list.items);
    array_each (thread, &threads.list) {
        const char *status = read_proc(test, *thread, "status");

        count += text_number(status, "\nvoluntary_ctxt_switches:") +
                 text_number(status, "nonvoluntary_ctxt_switches:");
    }
    return count;
}

static bool note_tracer(void *target, const struct scan_progress *progress)
{
    (void)progress;
    return !proc_is_under_debugger(((struct child *)target)->pid);
}

static void no_thread_is_stopped_or_woken(struct test *test)
{
    struct child *target =
        scanned_start(test, preloads, WORDS("fragile", "waiters", "filled", "controls"), 0);
    struct scan_options options = {.depth = SCAN_WHOLE, .proceed = note_tracer, .context = target};
    int64_t before = context_switches(test, target->pid);

    assert_exactly_lost(scanned_run(test, target, &options));
    assert_true(before >= 4);
    assert_int_equal(context_switches(test, target->pid), before);
    assert_int_equal(file_occurrences(target->out_path, "interrupted"), 0);
}

/* These do not depend on what other processes map. */
static const char *memory_figures(struct test *test, pid_t pid)
{
    const char *rollup = read_proc(test, pid, "smaps_rollup");

    return test_format(test, "RSS %ld, anonymous %ld, of it its own %ld, page tables %ld",
                       (long)text_number(rollup, "Rss:"), (long)text_number(rollup, "Anonymous:"),
                       (long)text_number(rollup, "Pss_Anon:"),
                       (long)text_number(read_proc(test, pid, "status"), "VmPTE:"));
}

/* A read of an untouched private page would add to the page tables, and of any other to RSS. */
static void no_page_is_brought_in(struct test *test)
{
    preloads_each (preload) {
        struct child *target =
            scanned_start(test, preload, WORDS("fragile", "sparse", "controls"), 0);
        const char *before = memory_figures(test, target->pid);
        struct scanned *scanned = scanned_run(test, target, NULL);

        assert_scan(scanned, scanned->found == scanned->truly_lost.blocks);
        assert_string_equal(memory_figures(test, target->pid), before);
    }
}

static void no_page_is_unshared_from_a_forked_child(struct test *test)
{
    struct child *target =
        scanned_start(test, preloads, WORDS("fragile", "filled", "controls", "forked"), 0);
    pid_t child = (pid_t)text_number(file_read(test, target->out_path), "child ");

    for (uint64_t deadline = 0; !strstr(read_proc(test, child, "status"), "sleeping");)
        test_wait(&deadline, "the child to sleep");

    const char *before = memory_figures(test, target->pid);
    assert_true(1024 * text_number(read_proc(test, child, "smaps_rollup"), "Shared_Dirty:") >
                100 * NODES);
    assert_exactly_lost(scanned_run(test, target, NULL));
    assert_string_equal(memory_figures(test, target->pid), before);
}

static void no_userfaultfd_event_is_raised(struct test *test)
{
    struct child *target =
        scanned_start(test, preloads, WORDS("fragile", "userfaults", "controls"), 0);
    int64_t before = context_switches(test, target->pid);

    if (file_occurrences(target->out_path, "unsupported"))
        test_skip("this kernel has no userfaultfd");
    assert_exactly_lost(scanned_run(test, target, NULL));
    assert_int_equal(context_switches(test, target->pid), before);
    assert_int_equal(file_occurrences(target->out_path, "fault"), 0);
}

/* ---- Events in mid-scan ---- */

struct event {
    struct child *target;
    bool (*happen)(struct child *target); /* returns false to stop the scan */
    size_t due, calls;
};

static bool count_down(void *context, const struct scan_progress *progress)
{
    struct event *event = context;

    (void)progress;
    return ++event->calls != event->due || event->happen(event->target);
}

/* Has the event happen at points all through a scan, each time to a new process. */
static void at_each_point(struct test *test, const char *scenario, bool (*happen)(struct child *),
                          void (*check)(const struct scanned *))
{
    const char *const *command = WORDS("fragile", "filled", "controls", "idle", scenario);
    size_t calls = 0;

    for (size_t point = 0; point <= 6; point++) {
        struct event event = {scanned_start(test, preloads, command, 0), happen,
                              point ? 1 + calls * (point - 1) / 6 : 0, 0};
        struct scan_options options = {
            .depth = SCAN_WHOLE, .proceed = count_down, .context = &event};
        struct scanned *scanned = scanned_run(test, event.target, &options);

        child_kill(event.target);
        assert_scan(scanned, event.calls >= event.due && scanned->falsely_accused == 0);
        if (point)
            check(scanned);
        else
            calls = event.calls;
    }
}

static bool end_target(struct child *target)
{
    child_kill(target);
    return true;
}

static bool let_target_go_on(struct child *target)
{
    scanned_resume(target, 0);
    return true;
}

static bool stop_scan(struct child *target)
{
    (void)target;
    return false;
}

static void check_gone(const struct scanned *scanned)
{
    assert_scan(scanned, scanned->result == -ESRCH);
    assert_scan(scanned, scanned_has_note(scanned, SCAN_NOTE_GAP, "*exited*"));
}

static void check_stopped(const struct scanned *scanned)
{
    assert_scan(scanned, scanned->result == -EINTR);
    assert_scan(scanned, scanned_has_note(scanned, SCAN_NOTE_GAP, "*"));
}

static void check_whole_or_explained(const struct scanned *scanned)
{
    assert_scan(scanned, scanned->result == 0);
    assert_scan(scanned, scanned->scan.summary.in_use.blocks >= NODES + 100 ||
                             scanned_has_note(scanned, SCAN_NOTE_GAP, "*"));
}

static void an_exit_gives_a_partial_result_that_says_so(struct test *test)
{
    at_each_point(test, NULL, end_target, check_gone);
}

static void an_exec_gives_a_partial_result_that_says_so(struct test *test)
{
    at_each_point(test, "run_another_program", let_target_go_on, check_gone);
}

static void a_stopped_scan_gives_a_partial_result_that_says_so(struct test *test)
{
    at_each_point(test, NULL, stop_scan, check_stopped);
}

static void pointers_that_move_to_a_new_mapping_still_count(struct test *test)
{
    at_each_point(test, "move_table", let_target_go_on, assert_exactly_lost);
}

static void a_hole_in_the_heap_is_not_passed_over_in_silence(struct test *test)
{
    at_each_point(test, "unmap_heap", let_target_go_on, check_whole_or_explained);
}

static void a_scan_without_the_memory_drops_to_the_census(struct test *test)
{
    struct child *target = scanned_start(test, preloads, WORDS("fragile", "filled", "controls"), 0);
    struct scan_options options = {.depth = SCAN_WHOLE, .memory_limit = 64 * 1024};
    struct scanned *scanned = scanned_run(test, target, &options);
    const struct scan_summary *summary = &scanned->scan.summary;

    assert_scan(scanned, scanned->result == 0 && summary->depth == SCAN_CENSUS);
    assert_scan(scanned, scanned_has_note(scanned, SCAN_NOTE_GAP, "*memory*"));
    assert_in_range(summary->in_use.blocks, NODES + 100, NODES + 110);
    assert_int_equal(summary->lost.blocks, 0);
}

/* ---- The command ---- */

static void a_user_scans_their_own_process_and_no_other(struct test *test)
{
    const char *memtrace = file_path(test, "memtrace"), *program = file_path(test, "fragile");

    command_output(test,
                   WORDS("install", TEST_MEMTRACE, target_path(test, "fragile"), test->directory));
    struct child *own = child_start_as(test, NOBODY, WORDS(program, "waiters", "controls"));
    struct child *other = scanned_start(test, preloads, WORDS("fragile"), 0);
    const char *scope = file_read_if_any("/proc/sys/kernel/yama/ptrace_scope");

    if (test_own(test, (void *)scope) && scope[0] > '1')
        test_skip("Yama lets only root read another process");
    target_await(own);
    struct child *scan = child_start_as(
        test, NOBODY, WORDS(memtrace, "scan", "--json", "-p", test_format(test, "%d", own->pid)));
    json_t *report = document_parse(test, child_finish(test, scan));
    assert_int_equal(document_number(report, "scan.lost_blocks"), 100);

    scan = child_start_as(test, NOBODY,
                          WORDS(memtrace, "scan", "-p", test_format(test, "%d", other->pid)));
    assert_int_equal(child_wait(test, scan)->status, 1);
    assert_contains(scan->err, "sudo");
}

static void no_byte_of_the_target_reaches_the_recording(struct test *test)
{
    struct child *target = scanned_start(test, preloads, WORDS("fragile", "secrets"), 0);
    const char *recording = file_path(test, "scan.db");
    const char *report =
        command_output(test, WORDS(TEST_MEMTRACE, "scan", "--json", "-o", recording, "-p",
                                   test_format(test, "%d", target->pid)));
    /* Eight bytes of it as text, and as a number in hexadecimal and as SQLite stores one. */
    const char *const *forms = WORDS("pw739154", "3435313933377770", "451937wp");

    assert_int_equal(document_number(document_parse(test, report), "scan.lost_blocks"), 2);
    for (; *forms; forms++) {
        struct child *search = child_start(test, WORDS("grep", "-rq", *forms, test->directory));

        assert_int_equal(child_wait(test, search)->status, 1);
    }
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(no_thread_is_stopped_or_woken),
        TEST(no_page_is_brought_in),
        TEST(no_page_is_unshared_from_a_forked_child),
        TEST(no_userfaultfd_event_is_raised),
        TEST(an_exit_gives_a_partial_result_that_says_so),
        TEST(an_exec_gives_a_partial_result_that_says_so),
        TEST(a_stopped_scan_gives_a_partial_result_that_says_so),
        TEST(pointers_that_move_to_a_new_mapping_still_count),
        TEST(a_hole_in_the_heap_is_not_passed_over_in_silence),
        TEST(a_scan_without_the_memory_drops_to_the_census),
        TEST(a_user_scans_their_own_process_and_no_other),
        TEST(no_byte_of_the_target_reaches_the_recording),
    };

    return tests_run(tests, COUNT_OF(tests));
}
