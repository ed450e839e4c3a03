/* Runs memtrace on a target, through its command line alone. */
#include "tests/support/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

const char *target_path(struct test *test, const char *name)
{
    return test_format(test, "%s/%s%s", TEST_TARGETS, name, test->jemalloc ? "-jemalloc" : "");
}

void target_await(struct child *target)
{
    child_await(target, target->out_path, "waiting\n", target->resumed + 1);
}

void target_resume(struct child *target)
{
    target_await(target);
    target->resumed++;
    assert_int_equal(write(target->input, "\n", 1), 1);
}

static struct trace *begin(struct test *test, const char *const *options,
                           const char *const *subject)
{
    struct trace *trace = test_own(test, memory_new(1, sizeof(*trace)));
    const char *stem = test_format(test, "%s/trace-%u", test->directory, ++test->files);

    trace->test = test;
    trace->recording = test_format(test, "%s.db", stem);
    trace->json_path = test_format(test, "%s.json", stem);
    trace->csv_path = test_format(test, "%s.csv", stem);
    const char *const *always =
        WORDS(TEST_MEMTRACE, "-o", trace->recording, "--json", trace->json_path);
    if (test->heap)
        always = test_join(test, always, WORDS("--heap", test->heap));
    if (test->heap && !strcmp(test->heap, "exact"))
        always = test_join(test, always, WORDS("--csv", trace->csv_path));
    trace->memtrace = child_start(test, test_join(test, always, test_join(test, options, subject)));
    child_await(trace->memtrace, trace->memtrace->err_path, "memtrace: tracing", 1);
    return trace;
}

struct trace *trace_attach(struct test *test, struct child *target, const char *const *options)
{
    struct trace *trace = begin(test, options, WORDS("-p", test_format(test, "%d", target->pid)));

    trace->target = target;
    return trace;
}

struct trace *trace_launch(struct test *test, const char *const *command,
                           const char *const *options)
{
    struct trace *trace = begin(test, options, test_join(test, WORDS("--"), command));

    trace->target = trace->memtrace;
    return trace;
}

struct trace *trace_many(struct test *test, const char *const *options)
{
    return begin(test, options, NULL);
}

struct trace *trace_start(struct test *test, const char *const *command, const char *const *options)
{
    struct trace *trace;

    if (test->launched) {
        trace = trace_launch(test, command, options);
    } else {
        struct child *target = child_start(test, command);
        target_await(target);
        trace = trace_attach(test, target, options);
    }
    target_resume(trace->target);
    return trace;
}

/* How many of the rows so far had ended by then, and whether a later one has been written. */
static size_t rows_before(const struct trace *trace, int64_t unix_ns, bool *has_later)
{
    char *text = file_read_if_any(trace->json_path), *end;
    size_t rows = 0;

    for (char *row = text; row && !*has_later && (end = strchr(row, '\n')); row = end + 1) {
        *end = '\0';
        *has_later = text_number(row, "\"recording_start_unix_ms\":") * (int64_t)NS_PER_MS +
                         text_number(row, "\"end_ns\":") >=
                     unix_ns;
        rows += !*has_later;
    }
    free(text);
    return rows;
}

void trace_await_intervals(struct trace *trace, size_t count)
{
    size_t rows = file_occurrences(trace->json_path, "\n");
    struct timespec now;

    /* On a loaded machine, rows come late. */
    clock_gettime(CLOCK_REALTIME, &now);
    for (bool has_later = false; !has_later;) {
        child_await(trace->memtrace, trace->json_path, "\n", rows + 1);
        rows = rows_before(trace, now.tv_sec * (int64_t)NS_PER_S + now.tv_nsec, &has_later);
    }
    child_await(trace->memtrace, trace->json_path, "\n", rows + count);
}

char *trace_query(const struct trace *trace, const char *query)
{
    return command_output(trace->test,
                          WORDS("sqlite3", "-cmd", ".timeout 60000", trace->recording, query));
}

void trace_await_rows(struct trace *trace, const char *query)
{
    uint64_t deadline = 0;

    for (trace_await_intervals(trace, 1); strcmp(trace_query(trace, query), "1\n") != 0;) {
        test_wait(&deadline, query);
        trace_await_intervals(trace, 1);
    }
}

static void collect(struct trace *trace)
{
    struct test *test = trace->test;

    child_finish(test, trace->memtrace);
    trace->output = trace->target ? file_read(test, trace->target->out_path) : "";
    trace->reports = trace->target == trace->memtrace ? trace->memtrace->err : trace->memtrace->out;
    trace->summary = document_parse(
        test, command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording, "--json")));
    assert_true(json_is_true(json_object_get(trace->summary, "finished")));
}

void trace_finish(struct trace *trace)
{
    child_finish(trace->test, trace->target);
    collect(trace);
}

void trace_stop(struct trace *trace, int signal)
{
    assert_int_equal(kill(trace->memtrace->pid, signal), 0);
    collect(trace);
}

struct trace *trace_scenario(struct test *test, const char *target, const char *scenario)
{
    struct trace *trace = trace_start(test, WORDS(target_path(test, target), scenario), NULL);

    trace_finish(trace);
    assert_nothing_lost(trace);
    return trace;
}

int64_t trace_total(const struct trace *trace, const char *name)
{
    return document_number(trace->summary, test_format(trace->test, "totals.%s", name));
}

void assert_nothing_lost(const struct trace *trace)
{
    const json_t *losses = json_object_get(trace->summary, "losses");

    assert_true(json_is_object(losses));
    if (json_object_size(losses))
        test_fail("lost: %s\n%s", (char *)test_own(trace->test, json_dumps(losses, 0)),
                  trace->memtrace->err);
}
