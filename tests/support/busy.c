/* Runs the busy program, and reads the reports about it. */
#include "tests/support/harness.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct child *busy_start(struct test *test, const char *const *options)
{
    const char *const *command =
        WORDS(target_path(test, "busy"), "--progress", file_path(test, "progress"));
    struct child *busy = child_start(test, test_join(test, command, options));

    child_await(busy, busy->out_path, "ready\n", 1);
    return busy;
}

int64_t busy_count(struct test *test, enum busy_counter counter)
{
    int file = open(file_path(test, "progress"), O_RDONLY | O_CLOEXEC);
    int64_t count = 0;
    ssize_t length = pread(file, &count, sizeof(count), (off_t)(counter * sizeof(count)));

    close(file);
    assert_int_equal(length, sizeof(count));
    return count;
}

json_t *trace_report(const struct trace *trace, const char *view)
{
    const char *const *command =
        WORDS(TEST_MEMTRACE, "report", trace->recording, "--json", "--view", view);

    return document_parse(trace->test, command_output(trace->test, command));
}

const json_t *trace_latest_suspects(const struct trace *trace)
{
    char *text = file_read(trace->test, trace->json_path);

    *strrchr(text, '\n') = '\0';
    const char *line = strrchr(text, '\n');
    return json_object_get(document_parse(trace->test, line ? line : text), "leaks");
}

void trace_await_verdict(struct trace *trace)
{
    for (uint64_t deadline = 0, held = 0; held < SETTLED_INTERVALS;
         test_wait(&deadline, "a verdict")) {
        trace_await_intervals(trace, 1);
        held = json_array_size(trace_latest_suspects(trace)) ? held + 1 : 0;
    }
}

const char *stack_site(const json_t *stack)
{
    const json_t *leaf = json_array_get(json_object_get(stack, "frames"), 0);
    const char *function = json_string_value(json_object_get(leaf, "function"));

    return function ? function : "";
}

const json_t *report_stack(const json_t *report, const char *site)
{
    const json_t *stacks = json_object_get(report, "stacks");

    for (size_t i = 0; i < json_array_size(stacks); i++)
        if (!strcmp(stack_site(json_array_get(stacks, i)), site))
            return json_array_get(stacks, i);
    test_fail("none of the report's %zu stacks ends in %s", json_array_size(stacks), site);
}

const char *document_modes(struct test *test, const json_t *document)
{
    const json_t *modes = json_object_get(document, "heap_modes");
    const char *text = "";

    for (size_t i = 0; i < json_array_size(modes); i++)
        text = test_format(test, "%s%s%s", text, i ? "+" : "",
                           json_string_value(json_array_get(modes, i)));
    return text;
}
