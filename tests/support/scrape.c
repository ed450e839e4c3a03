#include "tests/support/scrape.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *listen_address(struct test *test, struct child *memtrace)
{
    static const char label[] = "memtrace: listening on http://";

    child_await(memtrace, memtrace->err_path, label, 1);

    const char *address = strstr(file_read(test, memtrace->err_path), label) + strlen(label);
    return test_format(test, "%.*s", (int)strcspn(address, "/"), address);
}

const char *listen_url(const struct trace *trace, const char *path)
{
    return test_format(trace->test, "http://%s%s", listen_address(trace->test, trace->memtrace),
                       path);
}

struct page page_fetch(struct test *test, const char *const *command)
{
    const char *path = file_path(test, test_format(test, "%u.page", ++test->files));
    const char *const *options =
        WORDS("--silent", "--show-error", "--noproxy", "*", "-o", path, "-w", "%{http_code}");
    const char *status = command_output(test, test_join(test, command, options));

    return (struct page){(int)strtol(status, NULL, 10), path, file_read(test, path)};
}

struct page page_get(const struct trace *trace, const char *path)
{
    return page_fetch(trace->test, WORDS("curl", listen_url(trace, path)));
}

double page_metric(struct test *test, struct page page, const char *series)
{
    const char *start = test_format(test, "\n%s ", series), *line = strstr(page.text, start);

    if (!line)
        test_fail("no %s in:\n%s", series, page.text);
    return strtod(line + strlen(start), NULL);
}

void metric_await(const struct trace *trace, const char *series, double at_least)
{
    for (uint64_t deadline = 0;
         page_metric(trace->test, page_get(trace, "/metrics"), series) < at_least;
         test_wait(&deadline, series))
        usleep(100000); /* each look starts a process */
}

struct pyroscope pyroscope_start(struct test *test)
{
    struct child *child =
        child_start(test, WORDS("/usr/bin/python3", "tests/support/pyroscope.py", test->directory));

    child_await(child, child->out_path, "\n", 1);
    test_setenv(test, "no_proxy", "*");

    int port = (int)text_number(file_read(test, child->out_path), "\"port\": ");
    return (struct pyroscope){child, test_format(test, "http://127.0.0.1:%d", port)};
}

const char *pprof_top(struct test *test, const char *column, const char *const *sources)
{
    const char *const *command =
        WORDS("env", test_format(test, "PPROF_TMPDIR=%s", test->directory), "go", "tool", "pprof",
              "-top", "-nodefraction=0", "-unit=B", "-sample_index", column);

    return command_output(test, test_join(test, command, sources));
}

int64_t pprof_top_flat(const char *top, const char *function)
{
    size_t length = strlen(function);

    for (const char *line = top, *end; (end = strchr(line, '\n')); line = end + 1)
        if ((size_t)(end - line) > length && *(end - length - 1) == ' ' &&
            !strncmp(end - length, function, length))
            return strtoll(line, NULL, 10);
    return 0;
}

const char *awkward_target(struct test *test, const char *name)
{
    const char *link = file_path(test, AWKWARD_NAME);

    assert_int_equal(symlink(test_own(test, realpath(target_path(test, name), NULL)), link), 0);
    return link;
}

const char *secret_file(struct test *test, const char *text)
{
    const char *path = file_path(test, test_format(test, "%u.secret", ++test->files));

    file_write(path, text);
    assert_int_equal(chmod(path, 0600), 0);
    return path;
}
