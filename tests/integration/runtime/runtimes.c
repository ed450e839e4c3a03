/* Code without .eh_frame is unwound by frame pointers, and JIT code is named from its perf map. */
#include "tests/support/harness.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Runs a command as pid 1, with a /tmp that ends with it. The working directory stays in reach. */
#define CONTAINED                                                        \
    "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", \
        "mount -t tmpfs none /tmp && exec \"$@\"", "sh"

struct jit {
    struct trace *trace;
    const char *map;
    uint64_t code;
};

static struct trace *attach_inside(struct test *test, const char *const *command,
                                   const char *const *options, int *pid)
{
    struct child *outer = child_start(test, test_join(test, WORDS(CONTAINED), command));

    target_await(outer);
    const char *children = command_output(
        test, WORDS("cat", test_format(test, "/proc/%d/task/%d/children", outer->pid, outer->pid)));
    struct child inner = {.pid = (pid_t)text_number(test_format(test, "pid %s", children), "pid")};
    struct trace *trace = trace_attach(test, &inner, options);

    trace->target = outer;
    *pid = inner.pid;
    return trace;
}

static struct jit start_jit(struct test *test, const char *more)
{
    struct jit jit;
    int pid;

    jit.trace = attach_inside(test, WORDS(target_path(test, "jit"), "first", more),
                              WORDS("-i", "100ms"), &pid);
    jit.map = test_format(test, "/proc/%d/root/tmp/perf-1.map", pid);
    jit.code = (uint64_t)text_number(file_read(test, jit.trace->target->out_path), "code");
    return jit;
}

static void append_line(const char *path, uint64_t start, unsigned size, const char *name)
{
    FILE *file = fopen(path, "ae");

    assert_non_null(file);
    fprintf(file, "%" PRIx64 " %x %s\n", start, size, name);
    assert_int_equal(fclose(file), 0);
}

static struct folded *finish(struct trace *trace)
{
    target_resume(trace->target);
    trace_finish(trace);
    return folded_view(trace, "alloc", "requested");
}

static void a_map_grows_and_later_lines_win(struct test *test)
{
    struct jit jit = start_jit(test, "second");

    append_line(jit.map, jit.code - 4096, 8192, "arena");
    append_line(jit.map, jit.code, 8, "old code");
    target_resume(jit.trace->target);
    target_await(jit.trace->target);
    trace_await_intervals(jit.trace, 2);
    append_line(jit.map, jit.code, 128, "new code");
    append_line(jit.map, jit.code + 64, 8, "other\033[2J");

    struct folded *stacks = finish(jit.trace);
    assert_sum(stacks, "_start;*;main;play;first;call_slot;old code", 301);
    assert_sum(stacks, "_start;*;main;play;second;call_slot;new code", 302);
    assert_sum(stacks, "_start;*;main;play;second;call_slot;other\\x1b[2J", 303);
}

static void broken_and_endless_lines_cost_only_themselves(struct test *test)
{
    struct jit jit = start_jit(test, NULL);

    append_line(jit.map, jit.code, 8, "forgotten");
    assert_int_equal(truncate(jit.map, 1LL << 40), 0);
    append_line(jit.map, jit.code, 8, "end of a line of a terabyte");
    append_line(jit.map, jit.code, 8, "good");
    append_line(jit.map, jit.code, 0, "empty");
    append_line(jit.map, jit.code, 8, "");
    append_line(jit.map, UINT64_MAX - 1, UINT32_MAX, "wraps\nzz 8 text\n-1 -1 signs\n\n");
    assert_sum(finish(jit.trace), "_start;*;first;call_slot;good", 301);
}

static void assert_refused(const struct jit *jit, const char *reason)
{
    assert_sum(finish(jit->trace), "_start;*;first;call_slot;[unknown+0x*]", 301);
    assert_contains(jit->trace->memtrace->err, reason);
}

static void a_fifo_is_no_map(struct test *test)
{
    struct jit jit = start_jit(test, NULL);

    assert_int_equal(mkfifo(jit.map, 0644), 0);
    assert_refused(&jit, "/tmp/perf-1.map: it is not a regular file");
}

static void a_symlink_is_no_map(struct test *test)
{
    struct jit jit = start_jit(test, NULL);

    append_line(test_format(test, "%s.real", jit.map), jit.code, 8, "secret");
    assert_int_equal(symlink("perf-1.map.real", jit.map), 0);
    assert_refused(&jit, "not a regular file");
}

static void a_hard_link_is_no_map(struct test *test)
{
    struct jit jit = start_jit(test, NULL);
    const char *real = test_format(test, "%s.real", jit.map);

    append_line(real, jit.code, 8, "secret");
    assert_int_equal(link(real, jit.map), 0);
    assert_refused(&jit, "another name");
}

static void another_users_map_is_not_believed(struct test *test)
{
    struct jit jit = start_jit(test, NULL);

    append_line(jit.map, jit.code, 8, "planted");
    assert_int_equal(chown(jit.map, NOBODY, NOBODY), 0);
    assert_refused(&jit, "belongs neither");
}

static void the_map_of_an_earlier_process_is_not_believed(struct test *test)
{
    struct jit jit = start_jit(test, NULL);
    struct timespec hour_ago[2] = {{.tv_sec = time(NULL) - 3600}, {.tv_sec = time(NULL) - 3600}};

    append_line(jit.map, jit.code, 8, "stale");
    assert_int_equal(utimensat(AT_FDCWD, jit.map, hour_ago, 0), 0);
    assert_refused(&jit, "older than the process");
}

static void javascript_functions_have_their_names(struct test *test)
{
    /* The script is passed as text, since the repository may lie in the /tmp that is covered. */
    const char *script = file_read(test, "tests/targets/runtimes/buffers.js");
    int pid;
    struct trace *trace = attach_inside(test,
                                        WORDS("env", "-C", "/tmp", "node", "--perf-basic-prof",
                                              "--interpreted-frames-native-stack", "-e", script),
                                        WORDS("--min-size", "70001", "--max-size", "70001"), &pid);

    assert_sum(finish(trace), "*;__libc_start_main;*fillCache*;*makeBuffer*", 50 * 70001LL);
    assert_contains(trace->reports, "JavaScript frames have names only if");
}

static void frames_that_a_walk_passes_over_are_marked(struct test *test)
{
    struct trace *trace = trace_scenario(test, "jit", "skipping");

    assert_sum(folded_view(trace, "alloc", "requested"),
               "[truncated];_start;*;skipping;[skipped frames];[unknown+0x*]", 304);
    assert_int_equal(document_number(trace->summary, "totals.truncated_allocations.skips-frames"),
                     1);
}

static void go_frames_lead_into_c(struct test *test)
{
    const char *const *command = WORDS(TEST_TARGETS "/cgo"), *const *options = WORDS("-i", "100ms");
    struct trace *trace =
        test->launched ? trace_launch(test, command, options) : trace_start(test, command, options);

    /* Only the kernel's walk can follow the chain to the goroutine's stack. */
    if (test->launched) {
        target_await(trace->target);
        trace_await_intervals(trace, 1);
        target_resume(trace->target);
    }
    trace_finish(trace);
    assert_sum(folded_view(trace, "live", "requested"),
               "runtime.goexit*;runtime.main;main.main;main.fillCache;main.addEntry;*;make_block",
               50 * 7001LL);
}

static void code_that_was_copied_gets_a_warning(struct test *test)
{
    for (const char *const *name = WORDS("moved", "jit"); *name; name++) {
        struct trace *trace = trace_start(test, WORDS(target_path(test, *name)), NULL);

        trace_finish(trace);
        assert_int_equal(text_occurrences(trace->memtrace->err, "runs a copy of its code"),
                         !strcmp(*name, "moved"));
    }
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(a_map_grows_and_later_lines_win),
        TEST(broken_and_endless_lines_cost_only_themselves),
        TEST(a_fifo_is_no_map),
        TEST(a_symlink_is_no_map),
        TEST(a_hard_link_is_no_map),
        TEST(another_users_map_is_not_believed),
        TEST(the_map_of_an_earlier_process_is_not_believed),
        TEST(frames_that_a_walk_passes_over_are_marked),
        TEST(javascript_functions_have_their_names),
        TEST_IN(GLIBC_ATTACHED | GLIBC_LAUNCHED, go_frames_lead_into_c),
        TEST(code_that_was_copied_gets_a_warning),
    };

    return tests_run(tests, COUNT_OF(tests));
}
