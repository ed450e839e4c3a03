/* Traces tests/targets/hazards.c, which copies, patches and discards its own code. */
#pragma once

#include "tests/support/modes.h"

#include <unistd.h>

#define QUICKLY "--cpu", "off", "-i", "100ms"

/* With libraries of its own, since the guards of other tests would take its address-space lock. */
static inline const char *const *hazards(struct test *test, const char *const *scenarios)
{
    if (access(file_path(test, "libc.so.6"), F_OK)) {
        command_output(test, WORDS("cp", LIBRARIES "libc.so.6", LIBRARIES "libjemalloc.so.2",
                                   test->directory));
        test_setenv(test, "LD_LIBRARY_PATH", test->directory);
    }
    return test_join(test, WORDS(target_path(test, "hazards")), scenarios);
}

/* The target runs the scenarios before the first `pause_here` untraced. */
static inline struct trace *attach_after(struct test *test, const char *const *scenarios,
                                         const char *const *options)
{
    struct child *target = child_start(test, hazards(test, scenarios));

    target_resume(target);
    target_await(target);

    struct trace *trace = modal_attach(test, target, options);
    target_resume(target);
    return trace;
}

static inline void await_message(struct trace *trace, const char *words)
{
    child_await(trace->memtrace, trace->memtrace->err_path, words, 1);
}

static inline void assert_unprobed(const struct trace *trace, const char *cause)
{
    assert_contains(trace->memtrace->err, cause);
    assert_true(document_number(trace->summary, "losses.unprobed") > 0);

    struct child *check =
        child_start(trace->test, WORDS(TEST_MEMTRACE, "report", trace->recording, "--fail-on-leak",
                                       "1G", "--fail-on-doubt"));
    assert_int_equal(child_wait(trace->test, check)->status, 24);
}

static inline void assert_each_copy_is_survived(struct test *test)
{
    const char *const *ways = WORDS("copy_by_mremap", "copy_by_mapping_over",
                                    "copy_after_unmapping", "copy_through_a_file");

    for (; *ways; ways++) {
        struct trace *trace = modal_start(test, hazards(test, WORDS(*ways)), WORDS(QUICKLY));

        trace_finish(trace);
        assert_contains(trace->output, "done");
        assert_unprobed(trace, "runs a copy of its code");
    }
}
