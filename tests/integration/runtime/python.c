/* Python's frames, and its small objects. MEMTRACE_TEST_PYTHON names another interpreter than
 * Debian's. */
#include "shared.h"
#include "tests/support/harness.h"
#include "trace/kernel/watchpoints.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STACKS "tests/targets/python/stacks.py"
#define HEAPS "tests/targets/python/heaps.py"

static const char *python(struct test *test)
{
    test_setenv(test, "PYTHONPATH", TEST_TARGETS "/python");
    test_setenv(test, "PYTHONDONTWRITEBYTECODE", "1");
    return getenv("MEMTRACE_TEST_PYTHON") ?: "/usr/bin/python3";
}

static struct child *start(struct test *test, const char *const *command)
{
    struct child *child = child_start(test, command);

    child_await(child, child->out_path, "ready", 1);
    return child;
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

/* Its Python frames, in the form that stacks.py prints. */
static json_t *traceback_of(struct test *test, const json_t *stack)
{
    json_t *frames = document_parse(test, "[]"), *frame;
    size_t index;

    json_array_append(frames, json_object_get(stack, "requested"));
    json_array_foreach(json_object_get(stack, "frames"), index, frame)
    {
        if (!*text_of(frame, "module") && *text_of(frame, "file"))
            json_array_append_new(frames, json_pack("[ssO]", text_of(frame, "function"),
                                                    text_of(frame, "file"),
                                                    json_object_get(frame, "line")));
    }
    return frames;
}

/* Sizes are added up by traceback, on both sides. */
static json_t *add_up(struct test *test, json_t *sums, json_t *traceback)
{
    json_int_t size = json_integer_value(json_array_get(traceback, 0));

    json_array_remove(traceback, 0);

    const char *key = test_own(test, json_dumps(traceback, 0));
    json_object_set_new(sums, key,
                        json_integer(size + json_integer_value(json_object_get(sums, key))));
    return sums;
}

static void assert_tracebacks(struct test *test, struct trace *trace)
{
    json_t *expected = document_parse(test, "{}"), *found = document_parse(test, "{}"), *value;
    json_t *report =
        document_parse(test, command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording,
                                                        "--json", "--view", "alloc", "-T", "0")));
    char *rest = test_format(test, "%s", trace->output);
    const char *key;
    size_t index;

    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line == '[')
            add_up(test, expected, document_parse(test, line));
    json_array_foreach(json_object_get(report, "stacks"), index, value)
    {
        add_up(test, found, traceback_of(test, value));
    }
    assert_true(json_object_size(expected) > 50);
    json_object_foreach(expected, key, value)
    {
        if (!json_equal(value, json_object_get(found, key)))
            test_fail("%lld bytes were allocated, and %lld found, at %s", json_integer_value(value),
                      json_integer_value(json_object_get(found, key)), key);
    }
    json_object_foreach(found, key, value)
    {
        if (!json_object_get(expected, key))
            test_fail("nothing was allocated at %s", key);
    }
}

#define ONLY_NOTED "--min-size", "1000000", "--max-size", "1010000"

static struct trace *trace_stacks(struct test *test, const char *const *command)
{
    struct trace *trace = test->launched
                              ? trace_launch(test, command, WORDS(ONLY_NOTED))
                              : trace_attach(test, start(test, command), WORDS(ONLY_NOTED));

    trace_finish(trace);
    return trace;
}

static void stacks_equal_the_tracebacks(struct test *test)
{
    struct trace *trace = trace_stacks(test, WORDS(python(test), STACKS));

    assert_tracebacks(test, trace);
    assert_true(folded_sum(folded_view(trace, "alloc", "count"),
                           "*;<module>;main;one_round;from_c;call_back;allocate;allocate") == 20);

    struct folded *whole =
        folded_export(trace, WORDS("--view", "alloc", "--weight", "count", "--interpreter-frames"));
    assert_sum(whole, "*;main;one_round;from_c;call_back;allocate;allocate", 0);
    assert_sum(whole, "*;Py_*Main;*;<module>;*from_c*;call_back;*;allocate*;allocate", 20);
}

static void the_host_places_them_when_it_walks(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "kernel-walks");
    assert_tracebacks(test, trace_stacks(test, WORDS(python(test), STACKS)));
}

static void libpython_in_a_container_has_them_too(struct test *test)
{
    python(test);

    /* The library is at a path that means something else outside. */
    const char *script = "mount -t tmpfs none /mnt && cp /usr/lib/*/libpython3.*.so.1.0 /mnt && "
                         "LD_LIBRARY_PATH=/mnt exec \"$@\"";
    struct child *outer = start(
        test, WORDS("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script,
                    "sh", test_format(test, TEST_TARGETS "/python/embedded"), STACKS));
    const char *children =
        file_read(test, test_format(test, "/proc/%d/task/%d/children", outer->pid, outer->pid));
    struct child inner = {.pid = (pid_t)strtol(children, NULL, 10)};
    struct trace *trace = trace_attach(test, &inner, WORDS(ONLY_NOTED));

    trace->target = outer;
    trace_finish(trace);
    assert_tracebacks(test, trace);
}

static void a_greenlet_has_a_whole_stack_of_its_own(struct test *test)
{
    struct trace *trace =
        trace_stacks(test, WORDS("/usr/bin/python3", "tests/targets/python/greenlets.py"));
    struct folded *folded = folded_view(trace, "alloc", "count");

    assert_sum(folded, "*g_initialstub*;read;*", 10);
    assert_sum(folded, "*g_initialstub*;write;*", 10);
    assert_sum(folded, "*switch_from*", 0);
    assert_sum(folded, "\\[*", 0);
}

static void the_doctor_knows_the_interpreter(struct test *test)
{
    struct child *target = start(test, WORDS(python(test), STACKS));

    assert_contains(command_output(test, WORDS(TEST_MEMTRACE, "doctor", "-p",
                                               test_format(test, "%d", target->pid))),
                    "stacks have Python's frames");
}

static void frames_serve_selections_and_formats(struct test *test)
{
    struct trace *trace = trace_stacks(test, WORDS(python(test), STACKS));
    const char *suppressions = file_path(test, "suppressions"), *out = file_path(test, "out");
    int64_t all = folded_sum(folded_view(trace, "live", "count"), "*");

    assert_sum(folded_export(trace, WORDS("--weight", "count", "--focus", "^from_c$")), "*", 20);
    file_write(suppressions, "leak:^from_c$\n");
    assert_sum(folded_export(trace, WORDS("--weight", "count", "--suppressions", suppressions)),
               "*", all - 20);
    for (const char *const *format = WORDS("svg", "pprof", "jeprof"); *format; format++) {
        command_output(test, WORDS(TEST_MEMTRACE, "export", trace->recording, "--focus", "^from_c$",
                                   "--embed-names", "--format", *format, "-o", out));
        command_output(test, WORDS("zgrep", "-aq", "one_round", out));
    }
    assert_contains(command_output(test, WORDS("jeprof", "--text", "--cum", out)), " one_round");

    /* Without the names, the reader takes the program, and finds the interpreter's. */
    command_output(
        test, WORDS(TEST_MEMTRACE, "export", trace->recording, "--format", "jeprof", "-o", out));
    assert_contains(command_output(test, WORDS("jeprof", "--text", "--cum", python(test), out)),
                    " Py_BytesMain");
}

static void samples_have_them_also_of_a_thread_that_sleeps_throughout(struct test *test)
{
    test->heap = "off";

    struct trace *trace = trace_attach(test, start(test, WORDS(python(test), HEAPS, "work")),
                                       WORDS("--cpu", "wall", "-F", "999", "-i", "200ms"));

    trace_await_intervals(trace, 4);
    trace_stop(trace, SIGINT);

    struct folded *running = folded_view(trace, "cpu", "count");
    assert_true(folded_sum(running, "*") > 0);
    assert_true(folded_sum(running, THREAD_ROOT ";start_thread;*_bootstrap;*run;spin*") >=
                0.99 * (double)folded_sum(running, "*"));
    assert_true(folded_sum(folded_export(trace, WORDS("--view", "wall")),
                           THREAD_ROOT ";start_thread;*_bootstrap;*run;doze;*[off-cpu]") > 0);

    const char *out = file_path(test, "out");
    command_output(test, WORDS(TEST_MEMTRACE, "export", trace->recording, "--view", "cpu",
                               "--embed-names", "--format", "gperftools", "-o", out));
    assert_contains(command_output(test, WORDS("google-pprof", "--text", "--cum", out)),
                    " render_page");
}

static int64_t blocks_at(struct test *test, const char *recording, const char *view,
                         const char *pattern)
{
    return folded_sum(
        folded_parse(test, command_output(test, WORDS(TEST_MEMTRACE, "export", recording, "--view",
                                                      view, "--weight", "count", "--format",
                                                      "folded", "-o", "-"))),
        pattern);
}

/* A stale pointer can give a few objects another holder, and so small a sum has no type. */
static void assert_nearly(int64_t found, int64_t expected)
{
    assert_in_range(found, expected - expected / 50, expected);
}

static void a_scan_gives_objects_their_types_and_variables(struct test *test)
{
    struct child *target = start(test, WORDS(python(test), HEAPS, "still"));
    const char *recording = file_path(test, "scan.db");
    const char *report =
        command_output(test, WORDS(TEST_MEMTRACE, "scan", "-p",
                                   test_format(test, "%d", target->pid), "-o", recording));

    assert_contains(report, "is held through `heaps.SESSIONS`, with ");
    assert_null(strstr(report, "partial"));
    assert_nearly(blocks_at(test, recording, "heap", "*;Session"), 20000);
    assert_nearly(blocks_at(test, recording, "holders", "heaps.SESSIONS;list;*;Session"), 20000);
    assert_nearly(blocks_at(test, recording, "holders", "still.<locals>.queue;*;float"), 5000);
    assert_nearly(blocks_at(test, recording, "holders", "[unreachable cycles];*Node"), 3000);
    assert_nearly(blocks_at(test, recording, "lost", "*;bytes"), 1000);
    assert_in_range(blocks_at(test, recording, "lost", "*"), 980, 1010);

    /* Python counts its own blocks, and the C library has a few thousand more. */
    int64_t blocks = text_number(file_read(test, target->out_path), "blocks");
    assert_in_range(blocks_at(test, recording, "heap", "*"), blocks - 100, blocks + 3000);
}

static bool has_suspect(const struct trace *trace, const char *function)
{
    const json_t *suspects = trace_latest_suspects(trace);

    return suspects &&
           strstr(test_own(trace->test, json_dumps(suspects, JSON_ENCODE_ANY)), function);
}

/* Whether memtrace has left a thread one of its watchpoints. */
static bool has_free_watchpoint(pid_t thread)
{
    struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof(event),
                                    .bp_type = HW_BREAKPOINT_W,
                                    .bp_len = HW_BREAKPOINT_LEN_8,
                                    .disabled = 1,
                                    .exclude_kernel = 1};
    int fd = (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, 0);

    assert_true(fd >= 0 || errno == ENOSPC);
    return fd >= 0 && !close(fd);
}

static struct child *start_for_watchpoints(struct test *test, const char *scenario)
{
    if (!WATCHPOINTS_TRAP_AFTER_WRITE)
        test_skip("memtrace sets no watchpoints on this CPU");
    return start(test, WORDS(python(test), HEAPS, scenario));
}

/* memtrace sets none unless it has timed their trap. */
static void watchpoints_are_used_only_where_they_trap_after_the_write(struct test *test)
{
    (void)test;
    assert_true(has_free_watchpoint(getpid()));
    assert_int_equal(watchpoint_time_trap() != 0, WATCHPOINTS_TRAP_AFTER_WRITE);
}

static void the_lines_that_make_small_objects_are_named(struct test *test)
{
    struct child *target = start_for_watchpoints(test, "grow");
    uint64_t deadline = 0;

    test->heap = NULL;

    /* Beside other tests no CPU is spare, and scans would wait for the budget. */
    struct trace *trace = trace_attach(test, target, WORDS("-i", "500ms", "--budget", "20%"));
    do {
        trace_await_intervals(trace, 1);
        test_wait(&deadline, "both suspects");
    } while (!has_suspect(trace, "open_session") || !has_suspect(trace, "forget_token"));
    assert_false(has_suspect(trace, "render_page"));
    trace_stop(trace, SIGINT);
    assert_true(has_free_watchpoint(target->pid));
    assert_true(blocks_at(test, trace->recording, "lost", "*;grow;forget_token;bytes") > 0);
    assert_int_equal(blocks_at(test, trace->recording, "lost", "*;open_session;*"), 0);
}

static void a_debugger_gets_the_watchpoints(struct test *test)
{
    struct child *target = start_for_watchpoints(test, "grow");
    uint64_t deadline = 0;

    test->heap = NULL;

    struct trace *trace = trace_attach(test, target, WORDS("--budget", "20%"));
    while (has_free_watchpoint(target->pid))
        test_wait(&deadline, "watchpoints");

    struct child *debugger = child_start(
        test, WORDS("gdb", "-nx", "-q", "--readnever", "-p", test_format(test, "%d", target->pid)));
    while (!has_free_watchpoint(target->pid))
        test_wait(&deadline, "a free watchpoint");
    child_finish(test, debugger);
    while (has_free_watchpoint(target->pid))
        test_wait(&deadline, "watchpoints after the debugger");
    trace_stop(trace, SIGINT);
}

static void new_threads_inherit_no_watchpoints_past_the_budget(struct test *test)
{
    struct child *target = start_for_watchpoints(test, "grow_with_threads");
    uint64_t deadline = 0;

    test->heap = NULL;

    struct trace *trace = trace_attach(test, target, WORDS("--budget", "10%"));
    for (int i = 0; i < 2; i++) {
        while (has_free_watchpoint(target->pid))
            test_wait(&deadline, "watchpoints");
        while (!has_free_watchpoint(target->pid))
            test_wait(&deadline, "their end");
    }
    trace_stop(trace, SIGINT);
}

static size_t watchpoints_of_guard(const struct trace *trace)
{
    struct test *test = trace->test;
    pid_t pid = trace->memtrace->pid;
    char *guard = file_read(test, test_format(test, "/proc/%d/task/%d/children", pid, pid));

    return text_occurrences(
        child_wait(test, child_start(test, WORDS("ls", "-l",
                                                 test_format(test, "/proc/%ld/fd",
                                                             strtol(guard, NULL, 10)))))
            ->out,
        "[perf_event]");
}

static void the_guard_ends_hot_watchpoints_of_a_stopped_memtrace(struct test *test)
{
    struct child *target = start_for_watchpoints(test, "revisit");
    uint64_t deadline = 0;

    test->heap = NULL;

    struct trace *trace = trace_attach(test, target, WORDS("-i", "200ms", "--budget", "20%"));
    while (!watchpoints_of_guard(trace))
        test_wait(&deadline, "watchpoints");
    trace_await_intervals(trace, 2);
    kill(trace->memtrace->pid, SIGSTOP);
    assert_int_equal(write(target->input, "\n", 1), 1);
    while (watchpoints_of_guard(trace))
        test_wait(&deadline, "the guard");
    kill(trace->memtrace->pid, SIGCONT);
    trace_stop(trace, SIGINT);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(GLIBC_ATTACHED | GLIBC_LAUNCHED, stacks_equal_the_tracebacks),
        TEST(the_host_places_them_when_it_walks),
        TEST(libpython_in_a_container_has_them_too),
        TEST(a_greenlet_has_a_whole_stack_of_its_own),
        TEST(the_doctor_knows_the_interpreter),
        TEST(frames_serve_selections_and_formats),
        TEST(samples_have_them_also_of_a_thread_that_sleeps_throughout),
        TEST(a_scan_gives_objects_their_types_and_variables),
        TEST(the_lines_that_make_small_objects_are_named),
        TEST(watchpoints_are_used_only_where_they_trap_after_the_write),
        TEST(the_guard_ends_hot_watchpoints_of_a_stopped_memtrace),
        TEST(new_threads_inherit_no_watchpoints_past_the_budget),
        TEST(a_debugger_gets_the_watchpoints),
    };

    return tests_run(tests, COUNT_OF(tests));
}
