/* go tool pprof, jeprof and google-pprof read our files, and find the figures that the target
 * counted itself, or that folded stacks have. */
#include "tests/support/harness.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOSTILE "a'b'; touch hit;'$(touch hit)`touch hit` <img onerror=x>\x1b[31m\xff"

static const char *export_as(const struct trace *trace, const char *format,
                             const char *const *selection)
{
    struct test *test = trace->test;
    const char *path = file_path(test, test_format(test, "%u.%s", ++test->files, format));
    const char *const *command =
        WORDS(TEST_MEMTRACE, "export", trace->recording, "--format", format, "-o", path);

    command_output(test, test_join(test, command, selection));
    return path;
}

static void assert_refused(const struct trace *trace, const char *const *options,
                           const char *remedy)
{
    struct test *test = trace->test;
    const char *path = file_path(test, "refused");
    const char *const *command = WORDS(TEST_MEMTRACE, "export", trace->recording, "-o", path);
    struct child *child = child_wait(test, child_start(test, test_join(test, command, options)));

    assert_int_equal(child->status, 1);
    assert_contains(child->err, remedy);
    assert_int_equal(access(path, F_OK), -1);
}

/* Without symbolizing, it opens no program and no connection. */
static char *pprof(struct test *test, const char *path, const char *const *options)
{
    const char *const *command = WORDS("go", "tool", "pprof", "-symbolize=none", "-nodefraction=0");

    test_setenv(test, "HOME", test->directory);
    return command_output(test, test_join(test, test_join(test, command, options), WORDS(path)));
}

static char *jeprof(struct test *test, const char *program, const char *path,
                    const char *const *options)
{
    const char *const *command =
        test_join(test, WORDS("jeprof", "--text", "--show_bytes"), options);

    /* jeprof would take the name of a missing file for a server's. */
    assert_int_equal(access(path, R_OK), 0);
    return command_output(test, test_join(test, command, WORDS(program, path)));
}

struct row {
    int64_t flat;
    int64_t cumulative;
};

/* All three readers print: flat, two shares, cumulative, a share, the function. Zeroes if absent.
 */
static struct row row_of(const char *table, const char *function)
{
    struct row sum = {0};
    size_t length = strlen(function);

    for (const char *line = table; *line; line += strcspn(line, "\n") + 1) {
        char flat[32], cumulative[32], name[128];

        if (sscanf(line, "%31s %*s %*s %31s %*s %127s", flat, cumulative, name) == 3 &&
            !strncmp(name, function, length) && strchr("@", name[length]) &&
            strchr("-0123456789", *flat) && line[strspn(line, " ")] != '\n') {
            sum.flat += strtoll(flat, NULL, 10);
            sum.cumulative += strtoll(cumulative, NULL, 10);
        }
    }
    return sum;
}

static int64_t own_figure(const struct trace *trace, const char *site, const char *figure)
{
    return text_number(trace->output, test_format(trace->test, "ledger %s %s", site, figure));
}

/* `figure` is a view and a weight. */
static void assert_own_figures(const struct trace *trace, const char *table, const char *figure)
{
    static const char *const sites[] = {"keep_small", "keep_inlined", "pass_through"};
    int64_t all = 0;

    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        int64_t expected = own_figure(trace, sites[i], figure);

        if (row_of(table, sites[i]).flat != expected)
            test_fail("%s: %s is not %" PRId64 " in\n%s", figure, sites[i], expected, table);
        all += expected;
    }
    assert_int_equal(row_of(table, "heap").cumulative, all);
    assert_int_equal(row_of(table, "heap").flat, 0);
}

static struct trace *trace_program(struct test *test, const char *const *command,
                                   const char *const *options)
{
    struct trace *trace = trace_start(test, command, options);

    trace_finish(trace);
    assert_nothing_lost(trace);
    return trace;
}

static const char *copy_to(struct test *test, const char *source, const char *name)
{
    const char *path = file_path(test, name);

    command_output(test, WORDS("cp", source, path));
    return path;
}

static void pprof_finds_the_heap_that_the_program_counted(struct test *test)
{
    const char *program = target_path(test, "profiled");
    struct trace *trace = trace_program(test, WORDS(program, "heap"), WORDS("--by-thread"));
    const char *live = export_as(trace, "pprof", NULL);
    const char *top = pprof(test, live, WORDS("-top", "-unit=B"));

    assert_contains(top, "Type: inuse_space");
    assert_contains(top, "keep_inlined (inline)");
    assert_int_equal(text_number(top, "100% of"), trace_total(trace, "live_actual"));
    assert_own_figures(trace, top, "live actual");
    assert_own_figures(trace, pprof(test, live, WORDS("-top", "-unit=B", "-alloc_space")),
                       "alloc actual");

    const char *counts = export_as(trace, "pprof", WORDS("--view", "alloc", "--weight", "count"));
    const char *requested = export_as(trace, "pprof", WORDS("--weight", "requested"));
    assert_own_figures(trace, pprof(test, counts, WORDS("-top")), "alloc count");
    assert_own_figures(trace, pprof(test, requested, WORDS("-top", "-unit=B")), "live requested");

    const char *raw = pprof(test, live, WORDS("-raw"));
    const char *notes = command_output(test, WORDS("readelf", "-n", program));
    assert_contains(raw, "PeriodType: space bytes");
    assert_contains(raw, "alloc_objects/count alloc_space/bytes inuse_objects/count "
                         "inuse_space/bytes[dflt]");
    assert_contains(raw, test_format(test, "/profiled %.40s [FN][FL][LN][IN]\n",
                                     strstr(notes, "Build ID: ") + strlen("Build ID: ")));
    assert_contains(raw, "process:[profiled] thread:[profiled]");
    assert_contains(raw, test_format(test, "pid:[%d]", trace->target->pid));
    assert_contains(raw, "Comment: left out: blocks from before the trace");
    assert_null(strstr(raw, "estimate"));

    const char *source =
        command_output(test, WORDS("grep", "-n", "malloc(3000)", "tests/targets/profiled.c"));
    const char *line =
        test_format(test, "* keep_inlined *tests/targets/profiled.c:%ld", strtol(source, NULL, 10));
    /* Newer versions of pprof add the column. */
    assert_true(text_matches(raw, test_format(test, "%s *", line)) ||
                text_matches(raw, test_format(test, "%s:0 *", line)));
}

static void pprof_has_the_total_of_every_view(struct test *test)
{
    static const char *const cases[][3] = {
        {"peak", "peak_space", "B"},   {"temporary", "temporary_space", "B"},
        {"freed", "freed_space", "B"}, {"churn", "churn_space", "B"},
        {"cpu", "cpu", "ns"},          {"churn-alloc", "churn_alloc_space", "B"},
        {"wall", "wall", "ns"},        {"faults", "touched_space", "B"}};
    struct trace *trace = trace_program(test, WORDS(target_path(test, "profiled"), "heap", "spin"),
                                        WORDS("--cpu", "wall", "--faults", "--free-stacks"));

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path =
            export_as(trace, "pprof", WORDS("--view", cases[i][0], "--weight", "actual"));
        const char *top = pprof(test, path, WORDS("-top", "-unit", cases[i][2]));
        struct folded *folded = folded_view(trace, cases[i][0], "actual");

        assert_contains(top, test_format(test, "Type: %s\n", cases[i][1]));
        assert_true(folded_sum(folded, "*") > 0);
        assert_int_equal(text_number(top, "100% of"), folded_sum(folded, "*"));
        assert_int_equal(row_of(top, "play").cumulative,
                         folded_sum(folded, "*;play;*") + folded_sum(folded, "*;play"));
    }
}

static void estimates_and_scopes_are_marked(struct test *test)
{
    const char *const *command = WORDS(target_path(test, "profiled"), "heap");
    struct trace *scoped = trace_program(test, command, WORDS("--scope", "around_inlined"));
    const char *top = pprof(test, export_as(scoped, "pprof", NULL),
                            WORDS("-top", "-inuse_objects", "-tagfocus=scope=around_inlined"));

    assert_int_equal(row_of(top, "keep_small").flat, 7);

    test->heap = "sampled";
    struct trace *trace = trace_program(test, command, WORDS("--sample-bytes", "16k"));
    const char *raw = pprof(test, export_as(trace, "pprof", NULL), WORDS("-raw"));
    assert_contains(raw, "Comment: estimates: ");
    assert_contains(raw, "estimate:[true]");
    assert_contains(file_read(test, export_as(trace, "jeprof", NULL)), "\n# memtrace: estimates: ");
}

static void jeprof_finds_the_heap_that_the_program_counted(struct test *test)
{
    static const char *const names[] = {"profiled", "profiled-fixed"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *program = target_path(test, names[i]);
        struct trace *trace = trace_program(test, WORDS(program, "heap"), NULL);
        const char *path = export_as(trace, "jeprof", NULL);
        const char *table = jeprof(test, program, path, NULL);

        assert_true(text_matches(file_read(test, path), "heap_v2/0\n  t*: 15: *"));
        assert_int_equal(text_number(table, "Total:"), trace_total(trace, "live_actual"));
        assert_own_figures(trace, table, "live actual");
        assert_own_figures(trace, jeprof(test, program, path, WORDS("--alloc_objects")),
                           "alloc count");
        assert_refused(trace, WORDS("--format", "jeprof", "--view", "cpu"), "gperftools");
    }
}

/* A reader that takes 1 from an address must land on the last byte of the call. */
static void callers_are_return_addresses(struct test *test)
{
    const char *program = target_path(test, "profiled");
    struct trace *trace = trace_program(test, WORDS(program, "heap"), NULL);
    const char *text =
        file_read(test, export_as(trace, "jeprof", WORDS("--focus", "keep_inlined")));
    const char *code = command_output(test, WORDS("objdump", "-d", "--no-show-raw-insn", program));
    char *rest;
    uint64_t leaf = strtoull(strchr(text, '@') + 1, &rest, 16), caller = strtoull(rest, NULL, 16);

    assert_contains(code, test_format(test, "<malloc@plt>\n%8" PRIx64 ":", leaf + 1));
    assert_contains(code, test_format(test, "<around_inlined>\n%8" PRIx64 ":", caller));
}

static void google_pprof_finds_our_samples(struct test *test)
{
    const char *program = target_path(test, "profiled");

    struct trace *trace = trace_program(test, WORDS(program, "spin"), WORDS("-F", "999"));
    struct folded *folded = folded_view(trace, "cpu", "count");
    const char *path = export_as(trace, "gperftools", NULL);
    const char *table = command_output(test, WORDS("google-pprof", "--text", program, path));

    assert_true(folded_sum(folded, "*;spin_in_kernel;*_[k]") > 0);
    assert_int_equal(text_number(table, "Total:"), folded_sum(folded, "*"));
    assert_int_equal(row_of(table, "spin_in_kernel").cumulative,
                     folded_sum(folded, "*;spin_in_kernel*"));
    assert_null(strstr(table, "ffffffff8"));

    /* Here all stacks may have the same callers, which must not be taken for a signal handler. */
    path = export_as(trace, "gperftools", WORDS("--focus", "spin_in_program"));
    table = command_output(test, WORDS("google-pprof", "--text", program, path));
    assert_true(row_of(table, "spin_in_program").flat > 0);
    assert_int_equal(row_of(table, "spin").cumulative, folded_sum(folded, "*;spin_in_program*"));
    assert_refused(trace, WORDS("--format", "gperftools", "--view", "live"), "--view cpu");
}

static struct trace *trace_plugins(struct test *test, const char *program, const char *first,
                                   const char *second)
{
    test_setenv(test, "PLUGINS", test_format(test, "%s:%s", first, second));

    struct trace *trace = trace_start(test, WORDS(program, "heap", "plugins"), WORDS("-i", "50ms"));
    for (int i = 0; i < 2; i++) {
        target_await(trace->target);
        trace_await_intervals(trace, 2);
        target_resume(trace->target);
    }
    trace_finish(trace);
    return trace;
}

static void two_libraries_at_one_address_keep_their_names(struct test *test)
{
    const char *program = target_path(test, "profiled");
    struct trace *trace =
        trace_plugins(test, program, TEST_TARGETS "/libplugin.so", TEST_TARGETS "/libsuccessor.so");
    const char *path = export_as(trace, "jeprof", WORDS("--weight", "requested"));
    const char *table = jeprof(test, program, path, NULL);
    int64_t page = text_number(trace->output, "entry at page");

    assert_int_equal(text_occurrences(trace->output, test_format(test, "page %" PRId64, page)), 2);
    assert_int_equal(row_of(table, "plugin_work").flat, 2002);
    assert_int_equal(row_of(table, "successor_work").flat, 2003);
}

static void odd_and_deleted_paths_stay_text_and_keep_the_programs_names(struct test *test)
{
    const char *original = target_path(test, "profiled");
    const char *program = copy_to(test, original, HOSTILE);
    const char *library = copy_to(test, TEST_TARGETS "/libplugin.so", HOSTILE ".so");
    struct trace *trace = trace_plugins(test, program, library, library);

    assert_int_equal(unlink(program), 0);
    const char *path = export_as(trace, "jeprof", NULL);
    const char *maps = strstr(file_read(test, path), "MAPPED_LIBRARIES:");
    assert_contains(maps, "/a_b___touch_hit");
    assert_null(strpbrk(maps, "'\"`$;<>\\\x1b"));

    /* The library has its names once a copy lies at the harmless path, here under a prefix. */
    const char *copy =
        strrchr(test_format(test, "%.*s", (int)(strstr(maps, "xff.so") + 6 - maps), maps), '/');
    copy_to(test, library, copy + 1);
    const char *table = jeprof(test, original, path, WORDS("--lib_prefix", test->directory));
    assert_own_figures(trace, table, "live actual");
    assert_true(row_of(table, "plugin_work").flat >= 2002);
    assert_int_equal(access("hit", F_OK), -1);

    const char *raw = pprof(test, export_as(trace, "pprof", NULL), WORDS("-raw"));
    assert_contains(raw, "<img onerror=x>\\x1b[31m\\xff.so");
    assert_null(strpbrk(raw, "\x1b\xff"));
}

static void after_an_exec_the_program_is_the_latest(struct test *test)
{
    const char *program = target_path(test, "profiled");
    struct trace *trace = trace_program(test, WORDS("sh", "-c", "exec $0 heap", program), NULL);
    const char *path = export_as(trace, "jeprof", WORDS("--view", "alloc"));
    const char *table = jeprof(test, program, path, NULL);

    assert_own_figures(trace, table, "alloc actual");
    assert_int_equal(text_number(table, "Total:"),
                     folded_sum(folded_view(trace, "alloc", "actual"), "*"));
    assert_true(row_of(table, "0x7fffffffffff0000").flat > 0);
    assert_contains(pprof(test, export_as(trace, "pprof", NULL), WORDS("-top")),
                    "File: profiled\n");
}

static const char *dump_path(struct test *test, pid_t pid, int snapshot)
{
    return file_path(test, test_format(test, "dumps/memtrace.%d.%06d.heap", pid, snapshot));
}

static size_t count_dumps(struct test *test)
{
    return text_occurrences(command_output(test, WORDS("ls", "-A", file_path(test, "dumps"))),
                            "\n");
}

static void each_of_several_processes_has_a_file_of_its_own(struct test *test)
{
    const char *program = target_path(test, "profiled");
    struct trace *trace =
        trace_start(test, WORDS(program, "heap", "with_child"),
                    WORDS("--follow", "-i", "50ms", "--dump-dir", file_path(test, "dumps")));
    uint64_t deadline = 0;

    target_await(trace->target);
    trace_await_intervals(trace, 4);
    pid_t child = (pid_t)text_number(file_read(test, trace->target->out_path), "child");
    assert_int_equal(kill(trace->memtrace->pid, SIGUSR1), 0);
    while (access(dump_path(test, child, 1), F_OK))
        test_wait(&deadline, "the child's dump");
    target_resume(trace->target);
    trace_finish(trace);

    assert_int_equal(count_dumps(test), 2);
    assert_own_figures(trace, jeprof(test, program, dump_path(test, trace->target->pid, 1), NULL),
                       "live actual");
    assert_refused(trace, WORDS("--format", "jeprof"), "--pid");

    const char *const *selection =
        WORDS("--weight", "requested", "--pid", test_format(test, "%d", child));
    const char *table = jeprof(test, program, export_as(trace, "jeprof", selection), NULL);
    assert_int_equal(text_number(table, "Total:"), 777);
    assert_int_equal(row_of(table, "in_child").flat, 777);
}

static void a_dump_never_replaces_a_file_or_follows_a_link(struct test *test)
{
    test_setenv(test, "DUMP", "../label");

    struct child *target = child_start(test, WORDS(target_path(test, "profiled"), "heap", "dump"));
    const char *victim = file_path(test, "victim");

    file_write(victim, "precious");
    assert_int_equal(mkdir(file_path(test, "dumps"), 0777), 0);
    assert_int_equal(symlink(victim, dump_path(test, target->pid, 1)), 0);
    target_await(target);

    struct trace *trace = trace_attach(test, target, WORDS("--dump-dir", file_path(test, "dumps")));
    const char *name = test_format(test, "dumps/memtrace.%d-2.000001.heap", target->pid);
    target_resume(target);
    trace_finish(trace);
    assert_string_equal(file_read(test, victim), "precious");
    assert_contains(file_read(test, file_path(test, name)), "heap_v2/0\n  t*: 15: ");
    assert_contains(trace->memtrace->err, "another run's files");
    assert_int_equal(count_dumps(test), 2);
}

static void five_hundred_dumps_differ_by_what_was_kept(struct test *test)
{
    const char *program = target_path(test, "profiled"), *label = file_path(test, "label");

    test_setenv(test, "DUMP", label);
    struct trace *trace = trace_program(test, WORDS(program, "many_dumps"),
                                        WORDS("--dump-dir", file_path(test, "dumps")));
    pid_t pid = trace->target->pid;

    assert_int_equal(count_dumps(test), 500);
    assert_int_equal(access(label, F_OK), -1);
    /* jemalloc gives 1,024 bytes for 1,000. */
    for (int i = 1; i <= 500; i++)
        assert_contains(file_read(test, dump_path(test, pid, i)),
                        test_format(test, "heap_v2/0\n  t*: %d: %d [", i, i * 1024));

    const char *table = jeprof(test, program, dump_path(test, pid, 500),
                               WORDS("--base", dump_path(test, pid, 100)));
    assert_int_equal(row_of(table, "keep_between_dumps").flat, 400 * 1024);

    const char *old = export_as(trace, "jeprof", WORDS("--weight", "requested", "--snapshot", "2"));
    const char *new =
        export_as(trace, "jeprof", WORDS("--weight", "requested", "--snapshot", "12"));
    assert_int_equal(text_number(jeprof(test, program, new, WORDS("--base", old)), "Total:"),
                     10000);
}

static void our_dump_agrees_with_jemallocs_own(struct test *test)
{
    static const char *const functions[] = {"keep_small", "keep_inlined", "around_inlined", "heap"};
    const char *program = target_path(test, "profiled"), *own = file_path(test, "jemalloc.heap");

    test_setenv(test, "DUMP", own);
    test_setenv(test, "MALLOC_CONF", "prof:true,lg_prof_sample:0");
    struct trace *trace = trace_program(test, WORDS(program, "heap", "dump"),
                                        WORDS("--dump-dir", file_path(test, "dumps")));

    const char *theirs = jeprof(test, program, own, NULL);
    const char *ours = jeprof(test, program, dump_path(test, trace->target->pid, 1), NULL);

    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        assert_true(row_of(theirs, functions[i]).cumulative > 0);
        assert_int_equal(row_of(ours, functions[i]).cumulative,
                         row_of(theirs, functions[i]).cumulative);
    }
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(pprof_finds_the_heap_that_the_program_counted),
        TEST(pprof_has_the_total_of_every_view),
        TEST(estimates_and_scopes_are_marked),
        TEST(jeprof_finds_the_heap_that_the_program_counted),
        TEST(callers_are_return_addresses),
        TEST(google_pprof_finds_our_samples),
        TEST(two_libraries_at_one_address_keep_their_names),
        TEST(odd_and_deleted_paths_stay_text_and_keep_the_programs_names),
        TEST_IN(GLIBC_LAUNCHED, after_an_exec_the_program_is_the_latest),
        TEST(each_of_several_processes_has_a_file_of_its_own),
        TEST_IN(JEMALLOC_ATTACHED, a_dump_never_replaces_a_file_or_follows_a_link),
        TEST_IN(JEMALLOC_ATTACHED, five_hundred_dumps_differ_by_what_was_kept),
        TEST_IN(JEMALLOC_ATTACHED, our_dump_agrees_with_jemallocs_own),
    };

    return tests_run(rows, COUNT_OF(rows));
}
