/* Clients of --listen, a server for --push, and the real reader of their profiles. */
#pragma once

#include "tests/support/harness.h"

/* HOST:PORT, as memtrace printed it. */
const char *listen_address(struct test *test, struct child *memtrace);
const char *listen_url(const struct trace *trace, const char *path);

struct page {
    int status;
    const char *path; /* of a file with the body */
    const char *text; /* the body */
};

/* `command` is curl, with its URL and any options. */
struct page page_fetch(struct test *test, const char *const *command);
struct page page_get(const struct trace *trace, const char *path);
/* The value of a series, given as it is written. It must be there. */
double page_metric(struct test *test, struct page page, const char *series);
void metric_await(const struct trace *trace, const char *series, double at_least);

/* The stand-in for Pyroscope, tests/support/pyroscope.py, on a port of its own. */
struct pyroscope {
    struct child *child;
    const char *url;
};

struct pyroscope pyroscope_start(struct test *test);

/* What `go tool pprof -top` says of one column of these files or URLs together. */
const char *pprof_top(struct test *test, const char *column, const char *const *sources);
/* A function's own figure in that; 0 if it has none. */
int64_t pprof_top_flat(const char *top, const char *function);

/* A link to a program of tests/targets, under a name that is hard to quote. */
#define AWKWARD_NAME "a\"b\\{c=d}\n\xff"
const char *awkward_target(struct test *test, const char *name);
/* A file of mode 0600. */
const char *secret_file(struct test *test, const char *text);
