#include "tests/support/modes.h"

#include <string.h>

/* A CPU sample could name a site before any probe has seen it. */
#define HEAP_ALONE "--cpu", "off", "-i", "100ms"

const struct mode exact_mode = {true, WORDS("--heap", "exact", HEAP_ALONE)};
const struct mode windowed_mode = {false,
                                   WORDS("--heap", "windowed", "--budget", "30%", HEAP_ALONE)};

void trace_await_site(struct trace *trace, const char *site)
{
    const char *needle = test_format(trace->test, "\"function\":\"%s\"", site);
    size_t before = file_occurrences(trace->json_path, needle);

    for (uint64_t deadline = 0; file_occurrences(trace->json_path, needle) == before;
         test_wait(&deadline, site))
        trace_await_intervals(trace, 1);
}

void trace_pass_site(struct trace *trace, const char *site)
{
    target_await(trace->target);
    trace_await_site(trace, site);
    target_resume(trace->target);
}

void assert_traced(const struct trace *trace, const struct mode *mode, const char *pattern)
{
    const struct folded *folded = folded_view(trace, "alloc", "count");
    const char *cut = test_format(trace->test, "[truncated]%s", pattern);

    assert_sum(folded, cut, 0);
    if (folded_sum(folded, pattern) <= 0)
        folded_stack(folded, pattern);
    assert_int_equal(json_is_true(json_object_get(trace->summary, "estimate")), !mode->exact);
    if (mode->exact)
        assert_ledger(trace);
}

void assert_at_most_late(const struct trace *trace)
{
    json_t *losses = json_object_get(trace->summary, "losses");

    if (json_object_size(losses) != 1 || !json_object_get(losses, "late-probes"))
        assert_nothing_lost(trace);
}

struct trace *trace_spawn(struct test *test, const char *const *prefix,
                          const char *const *arguments)
{
    struct trace *trace = test_own(test, memory_new(1, sizeof(*trace)));

    trace->test = test;
    trace->recording = test_format(test, "%s/trace-%u.db", test->directory, ++test->files);
    trace->json_path = test_format(test, "%s.json", trace->recording);
    const char *const *own =
        WORDS(TEST_MEMTRACE, "-o", trace->recording, "--json", trace->json_path);
    trace->memtrace = child_start(test, test_join(test, prefix, test_join(test, own, arguments)));
    trace->target = trace->memtrace;
    return trace;
}

const char *const *with_own_libc(struct test *test)
{
    command_output(test, WORDS("cp", LIBRARIES "libc.so.6", test->directory));
    return test_join(test, WORDS("env"),
                     WORDS(test_format(test, "LD_LIBRARY_PATH=%s", test->directory)));
}

void trace_await_start(struct trace *trace)
{
    child_await(trace->memtrace, trace->memtrace->err_path, "memtrace: tracing", 1);
}

json_t *recording_summary(struct test *test, const char *path)
{
    return document_parse(test,
                          command_output(test, WORDS(TEST_MEMTRACE, "report", path, "--json")));
}

struct trace *modal_attach(struct test *test, struct child *target, const char *const *options)
{
    const char *const *subject = WORDS("-p", test_format(test, "%d", target->pid));
    struct trace *trace = trace_spawn(test, NULL, test_join(test, options, subject));

    trace_await_start(trace);
    trace->target = target;
    return trace;
}

struct trace *modal_start(struct test *test, const char *const *command, const char *const *options)
{
    struct trace *trace;

    if (test->launched) {
        trace = trace_spawn(test, NULL,
                            test_join(test, options, test_join(test, WORDS("--"), command)));
    } else {
        struct child *target = child_start(test, command);

        target_await(target);
        trace = modal_attach(test, target, options);
    }
    target_resume(trace->target);
    return trace;
}

pid_t trace_guard(const struct trace *trace)
{
    const char *parent = test_format(trace->test, "%d", trace->memtrace->pid);

    return (pid_t)strtol(
        command_output(trace->test, WORDS("pgrep", "-P", parent, "-x", "memtrace-guard")), NULL,
        10);
}
