/* Tests that run both exactly and in windows, on the targets that use tests/targets/lives.h. */
#pragma once

#include "tests/support/harness.h"

struct mode {
    bool exact;
    const char *const *options;
};

extern const struct mode exact_mode, windowed_mode;

/* Defines a test's body, which has `test` and `mode`. `TEST_MODES` gives its two rows. */
// clang-format off
#define MODAL(name) \
    static void name(struct test *test, const struct mode *mode); \
    static void name##_exact(struct test *test) { name(test, &exact_mode); } \
    static void name##_windowed(struct test *test) { name(test, &windowed_mode); } \
    static void name(struct test *test, const struct mode *mode)
#define TEST_MODES(ways, name) \
    {#name ", exact", name##_exact, ways}, {#name ", windowed", name##_windowed, GLIBC_ATTACHED}
// clang-format on

/* As `trace_attach` and `trace_start`, without the CSV file that rules windows out. */
struct trace *modal_attach(struct test *test, struct child *target, const char *const *options);
struct trace *modal_start(struct test *test, const char *const *command,
                          const char *const *options);

/* Waits until an interval that ends from now on names the function. */
void trace_await_site(struct trace *trace, const char *site);
/* The same, and then lets the target go on. */
void trace_pass_site(struct trace *trace, const char *site);
/* Some whole stacks match the pattern. An exact trace also agrees with the target's ledger. */
void assert_traced(const struct trace *trace, const struct mode *mode, const char *pattern);
/* The same as `assert_nothing_lost`, but for probes that came late. */
void assert_at_most_late(const struct trace *trace);

/* Starts memtrace as the end of the command `prefix`, and does not wait for it. */
struct trace *trace_spawn(struct test *test, const char *const *prefix,
                          const char *const *arguments);
/* A prefix for a command. When any tracer removes a probe, the kernel takes a breakpoint at that
 * place out of every process that has no probe there, and other tests run meanwhile. */
const char *const *with_own_libc(struct test *test);
/* The pid of its memtrace-guard. */
pid_t trace_guard(const struct trace *trace);
/* Waits until the probes are live. */
void trace_await_start(struct trace *trace);
json_t *recording_summary(struct test *test, const char *path);
