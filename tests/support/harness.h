/* What an integration test is written with. Everything that these functions return or start belongs
 * to the test, and is freed or killed when it ends, also by failing. They fail the test rather than
 * return an error. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>
#include <jansson.h>

#include "base/base.h"
#include "tests/support/arch/system.h"

/* ---- Tests (test.c) ---- */

/* The ways of tracing. A test runs once in each way that its row names. */
enum way {
    GLIBC_ATTACHED = 1,
    GLIBC_LAUNCHED = 2,
    JEMALLOC_ATTACHED = 4,
    JEMALLOC_LAUNCHED = 8,
    EACH_FALLBACK = 16, /* one at a time, on both allocators */
    ALL_FALLBACKS = 32, /* together, on both allocators */
    /* These attach, on both allocators, and name their mode. All others trace exactly. */
    WINDOWED = 64,
    WINDOWED_WITHOUT_MULTI_LINKS = 128,
    SAMPLED = 256,
    AUTOMATIC = 512, /* names no mode */

    ATTACHED = GLIBC_ATTACHED | JEMALLOC_ATTACHED,
    LAUNCHED = GLIBC_LAUNCHED | JEMALLOC_LAUNCHED,
    EITHER_WAY = GLIBC_ATTACHED | JEMALLOC_LAUNCHED,
    EVERY_WAY = ATTACHED | LAUNCHED,
};

struct test {
    bool jemalloc;
    bool launched;
    const char *heap;      /* for --heap, or NULL for the default. A test may change it. */
    const char *directory; /* empty at the start, and readable by all */

    ARRAY(void *) memory;
    ARRAY(json_t *) documents;
    ARRAY(struct child *) children;
    ARRAY(const char *) variables;
    unsigned files;
};

struct test_row {
    const char *name;
    void (*run)(struct test *test);
    unsigned ways;
};

// clang-format off
#define TEST(function) {#function, function, GLIBC_ATTACHED}
#define TEST_IN(ways, function) {#function, function, ways}
// clang-format on

/* Gives the exit status for `main`. */
int tests_run(const struct test_row *rows, size_t count);

/* A list of strings that ends with NULL. NULL itself is an empty list. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NOBODY 65534

void test_fail(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((noreturn));
void test_skip(const char *reason) __attribute__((noreturn));
/* Skips unless MEMTRACE_TEST_LONG is set. */
void test_is_long(void);
/* Hands memory from malloc over to the test. */
void *test_own(struct test *test, void *memory);
char *test_format(struct test *test, const char *format, ...) PRINTF_LIKE(2, 3);
const char *const *test_join(struct test *test, const char *const *first, const char *const *rest);
/* For the children started from now on. */
void test_setenv(struct test *test, const char *name, const char *value);
/* Use as `while (!condition) test_wait(&deadline, "what")`, with a deadline that starts as 0. */
void test_wait(uint64_t *deadline, const char *what);

/* ---- Files and text (text.c) ---- */

const char *file_path(struct test *test, const char *name);
char *file_read(struct test *test, const char *path);
void file_write(const char *path, const char *text);
/* NULL if there is no such file. The caller frees it. */
char *file_read_if_any(const char *path);
size_t file_occurrences(const char *path, const char *needle);
size_t text_occurrences(const char *text, const char *needle);
/* Matches the whole text. Only `*` is special. */
bool text_matches(const char *text, const char *pattern);
/* The number after the first `label`. Commas between its digits are ignored. */
int64_t text_number(const char *text, const char *label);
void assert_contains(const char *text, const char *needle);

json_t *document_parse(struct test *test, const char *text);
/* An array of the documents on each line of the file. */
json_t *document_lines(struct test *test, const char *path);
/* The number at a path such as "totals.frees". */
int64_t document_number(const json_t *document, const char *path);

/* ---- Processes (child.c) ---- */

struct child {
    const char *name;
    pid_t pid; /* also its process group */
    int input;
    const char *out_path;
    const char *err_path;
    size_t resumed;
    bool ended;
    /* Once it has been waited for: */
    int status; /* the exit status, or 128 plus the signal */
    char *out;
    char *err;
};

struct child *child_start(struct test *test, const char *const *command);
struct child *child_start_as(struct test *test, uid_t user, const char *const *command);
bool child_has_ended(struct child *child);
/* Waits until the file, which the child writes, holds `needle` that many times. */
void child_await(struct child *child, const char *path, const char *needle, size_t times);
/* Closes its input and waits for its end. */
struct child *child_wait(struct test *test, struct child *child);
/* The same, for a child that must succeed. Gives its standard output. */
char *child_finish(struct test *test, struct child *child);
char *command_output(struct test *test, const char *const *command);
void child_kill(struct child *child);

/* ---- Targets and memtrace (trace.c) ---- */

/* The program built from tests/targets/NAME.c, with the test's allocator. */
const char *target_path(struct test *test, const char *name);
/* Waits until a target has reached its next `await_test`; and lets it go on from there. */
void target_await(struct child *target);
void target_resume(struct child *target);

struct trace {
    struct test *test;
    struct child *memtrace;
    struct child *target; /* after a launch, the same child as `memtrace` */
    const char *recording;
    const char *json_path;
    const char *csv_path; /* written only when the heap is traced exactly */
    /* Once it has ended: */
    const char *output;  /* the target's */
    const char *reports; /* memtrace's */
    json_t *summary;     /* of `report --json` */
};

/* These return once the probes are live. */
struct trace *trace_attach(struct test *test, struct child *target, const char *const *options);
struct trace *trace_launch(struct test *test, const char *const *command,
                           const char *const *options);
/* For -a or --cgroup among the options. There is no target: end it with `trace_stop`. */
struct trace *trace_many(struct test *test, const char *const *options);
/* Traces a program of tests/targets in the test's way, and lets its scenarios begin. */
struct trace *trace_start(struct test *test, const char *const *command,
                          const char *const *options);
/* Waits for that many more intervals to end. The second is the first to have begun after the call.
 */
void trace_await_intervals(struct trace *trace, size_t count);
/* What sqlite3 prints for a query of the recording; and waits until that is 1. */
char *trace_query(const struct trace *trace, const char *query);
void trace_await_rows(struct trace *trace, const char *query);
/* Waits for the target and memtrace to end by themselves, and succeed. */
void trace_finish(struct trace *trace);
/* Ends an attached memtrace with a signal, and leaves the target running. */
void trace_stop(struct trace *trace, int signal);
/* Traces one scenario of a target from start to finish, and checks that nothing was lost. */
struct trace *trace_scenario(struct test *test, const char *target, const char *scenario);
int64_t trace_total(const struct trace *trace, const char *name);
void assert_nothing_lost(const struct trace *trace);

/* ---- The busy program, tools/workloads/busy.c, and estimates (busy.c) ---- */

/* Returns once it is running. */
struct child *busy_start(struct test *test, const char *const *options);
enum busy_counter {
    BUSY_ALLOCATIONS,
    BUSY_SMALL_LEAKS,
    BUSY_LARGE_LEAKS
};
/* Of its first thread, so far. */
int64_t busy_count(struct test *test, enum busy_counter counter);
/* The document of `report --json` for a view. */
json_t *trace_report(const struct trace *trace, const char *view);
/* Those of the last interval that has ended, or NULL before any heap was traced. A verdict first
 * comes at the very edge of its rules and may go again, so a test waits until it has stood for
 * SETTLED_INTERVALS. */
const json_t *trace_latest_suspects(const struct trace *trace);
#define SETTLED_INTERVALS 6
void trace_await_verdict(struct trace *trace);
/* The function that allocated for a stack of such a document. */
const char *stack_site(const json_t *stack);
/* The one of a report's stacks with that site. */
const json_t *report_stack(const json_t *report, const char *site);
/* The heap modes of a report or an interval, as in "exact+windowed". */
const char *document_modes(struct test *test, const json_t *document);

/* ---- Folded stacks (folded.c) ---- */

struct folded_line {
    const char *stack;
    int64_t value;
};

struct folded {
    ARRAY(struct folded_line) lines;
};

struct folded *folded_parse(struct test *test, char *text);
struct folded *folded_export(const struct trace *trace, const char *const *selection);
struct folded *folded_view(const struct trace *trace, const char *view, const char *weight);
/* Adds up the stacks that match a pattern such as "*;main;*;leaf". */
int64_t folded_sum(const struct folded *folded, const char *pattern);
/* The one stack that matches. */
const char *folded_stack(const struct folded *folded, const char *pattern);
void assert_sum(const struct folded *folded, const char *pattern, int64_t expected);
/* Each figure of the target's own ledger equals that of the whole stacks that end in its function.
 */
void assert_ledger(const struct trace *trace);
/* Adds up a figure of the ledger over all functions. */
int64_t ledger_total(const struct trace *trace, const char *view, const char *weight);
