/* Each allocator, however it is linked, gives the figures of the target's own ledger. */
#include "tests/support/harness.h"

#include <signal.h>
#include <string.h>

static const char *variant(struct test *test, const char *program, const char *build)
{
    return test_format(test, "%s/allocators/%s-%s", TEST_TARGETS, program, build);
}

static const json_t *process_field(const struct trace *trace, const char *name)
{
    return json_object_get(json_array_get(json_object_get(trace->summary, "processes"), 0), name);
}

static struct trace *trace_whole(struct test *test, const char *const *command)
{
    struct trace *trace = trace_start(test, command, NULL);

    trace_finish(trace);
    assert_nothing_lost(trace);
    if (strstr(trace->memtrace->err, "may be missed"))
        test_fail("%s", trace->memtrace->err);
    return trace;
}

static void check_classes(struct test *test, const char *const *program, const char *allocator)
{
    struct trace *trace =
        trace_whole(test, test_join(test, program, WORDS("every_class", "direct")));

    assert_contains(json_string_value(process_field(trace, "allocator")), allocator);
    assert_ledger(trace);
    assert_true(json_is_true(process_field(trace, "actual_is_exact")));
    if (!test->launched) {
        assert_int_equal(trace_total(trace, "allocations"), ledger_total(trace, "alloc", "count"));
        assert_int_equal(trace_total(trace, "older_frees"), 0);
    }
}

#define CLASSES(name, build, allocator)                                         \
    static void name##_has_exact_sizes(struct test *test)                       \
    {                                                                           \
        check_classes(test, WORDS(variant(test, "classes", build)), allocator); \
    }

CLASSES(static_glibc, "glibc-static", "glibc")
CLASSES(jemalloc, "jemalloc", "jemalloc")
CLASSES(static_jemalloc, "jemalloc-static", "jemalloc")
CLASSES(jemalloc_under_je, "je_", "jemalloc")
CLASSES(jemalloc_under_rjem, "_rjem_", "jemalloc")
CLASSES(tcmalloc, "tcmalloc", "tcmalloc")
CLASSES(static_tcmalloc, "tcmalloc-static", "tcmalloc")
CLASSES(mimalloc, "mimalloc", "mimalloc")
CLASSES(musl, "musl", "musl")
CLASSES(static_musl, "musl-static", "musl")

static void preloaded_allocators_have_exact_sizes(struct test *test)
{
    const char *program = variant(test, "classes", "glibc");

    check_classes(test, WORDS("env", "LD_PRELOAD=libtcmalloc.so.4", program), "tcmalloc");
    check_classes(test, WORDS("env", "LD_PRELOAD=libmimalloc.so", program), "mimalloc");
}

static void an_unknown_build_is_marked_as_giving_requested_sizes(struct test *test)
{
    struct trace *trace =
        trace_start(test, WORDS(variant(test, "classes", "tcmalloc-debug"), "unaligned"), NULL);

    trace_finish(trace);
    assert_true(json_is_false(process_field(trace, "actual_is_exact")));
    assert_ledger(trace); /* this build adds nothing to a request */
}

static void stacks_through_musl_are_whole(struct test *test)
{
    for (const char *const *build = WORDS("musl", "musl-static"); *build; build++) {
        struct trace *trace =
            trace_whole(test, WORDS(variant(test, "classes", *build), "through_libc"));
        struct folded *live = folded_view(trace, "live", "requested");

        assert_ledger(trace);
        assert_int_equal(trace_total(trace, "whole_stack_allocations"),
                         trace_total(trace, "allocations"));
        assert_sum(live, "*;main;play;through_libc;strdup", 10);
        assert_sum(live, "*;main;play;through_libc;asprintf;vasprintf", 6);
        assert_sum(live, "*;main;play;through_libc;*qsort*;compare", 55);
        assert_sum(live, "*;main;play;through_libc;raise;*;in_handler", 77);
        assert_sum(folded_view(trace, "live", "count"), "*;main;play;through_libc;fopen*", 1);
    }
}

static void rust_on_the_system_allocator_is_exact(struct test *test)
{
    struct trace *trace = trace_whole(test, WORDS(TEST_TARGETS "/allocators/boxes"));
    struct folded *live = folded_view(trace, "live", "requested");

    assert_sum(live, "*;boxes::main;boxes::leak_vector*", 100 * 250 * 4);
    assert_sum(live, "*;boxes::main;boxes::leak_aligned*", 100 * 512);
    assert_sum(live, "*;boxes::drop_zeroed*", 0);
    assert_sum(folded_view(trace, "alloc", "requested"), "*;boxes::drop_zeroed*", 100 * 5000);
}

static void check_throwing(struct test *test, const char *build)
{
    const char *const *command = WORDS(variant(test, "operators", build), "exhaustion", "no_room");
    struct child *untraced = child_start(test, command);

    target_resume(untraced);
    const char *expected = child_finish(test, untraced);
    struct trace *trace = trace_whole(test, command);
    assert_contains(trace->output, "no room");
    assert_string_equal(trace->output, expected);
    assert_ledger(trace);
    assert_sum(folded_view(trace, "live", "count"), "*;link_to*", 0);
}

static void a_throwing_new_does_no_harm_and_arrays_stand_at_their_caller(struct test *test)
{
    const char *const *builds = WORDS("glibc", "glibc-static", "jemalloc", "jemalloc-static",
                                      "tcmalloc", "tcmalloc-static");

    for (; *builds; builds++)
        check_throwing(test, *builds);
}

/* Compiled as C, as Debian's is, mimalloc aborts where others throw. */
static void a_failing_new_ends_as_it_does_untraced_under_mimalloc(struct test *test)
{
    for (const char *const *scenario = WORDS("exhaustion", "no_room"); *scenario; scenario++) {
        const char *const *command = WORDS(variant(test, "operators", "mimalloc"), *scenario);
        struct child *untraced = child_start(test, command);

        target_resume(untraced);
        child_wait(test, untraced);
        struct child *traced = child_wait(test, trace_start(test, command, NULL)->target);
        assert_int_equal(traced->status, untraced->status);
        assert_string_equal(traced->out, untraced->out);
    }
}

static void windows_find_the_leak_under_each_allocator(struct test *test)
{
    const char *const *builds = WORDS("glibc-static", "_rjem_", "tcmalloc", "mimalloc", "musl");

    test->heap = "windowed";
    for (; *builds; builds++) {
        struct child *target =
            child_start(test, WORDS(variant(test, "classes", *builds), "leak_until_killed"));
        target_resume(target);
        struct trace *trace = trace_attach(test, target, WORDS("--budget", "50%", "-i", "200ms"));

        uint64_t deadline = 0;
        trace_await_intervals(trace, 2);
        while (!folded_sum(folded_view(trace, "live", "requested"), "*;leaky"))
            test_wait(&deadline, "a surviving block");
        trace_stop(trace, SIGINT);
        child_kill(target);

        struct folded *live = folded_view(trace, "live", "requested");
        assert_true(folded_sum(live, "*;main;play;leak_until_killed;leaky") >= 3000);
        assert_sum(live, "*;tidy", 0);
    }
}

int main(void)
{
    enum {
        BOTH = GLIBC_ATTACHED | GLIBC_LAUNCHED
    };
    static const struct test_row tests[] = {
        TEST(static_glibc_has_exact_sizes),
        TEST(jemalloc_has_exact_sizes),
        TEST(static_jemalloc_has_exact_sizes),
        TEST(jemalloc_under_je_has_exact_sizes),
        TEST(jemalloc_under_rjem_has_exact_sizes),
        TEST_IN(BOTH, tcmalloc_has_exact_sizes),
        TEST(static_tcmalloc_has_exact_sizes),
        TEST_IN(BOTH, mimalloc_has_exact_sizes),
        TEST_IN(BOTH, musl_has_exact_sizes),
        TEST(static_musl_has_exact_sizes),
        TEST(preloaded_allocators_have_exact_sizes),
        TEST(an_unknown_build_is_marked_as_giving_requested_sizes),
        TEST_IN(BOTH, stacks_through_musl_are_whole),
        TEST(rust_on_the_system_allocator_is_exact),
        TEST(a_throwing_new_does_no_harm_and_arrays_stand_at_their_caller),
        TEST(a_failing_new_ends_as_it_does_untraced_under_mimalloc),
        TEST(windows_find_the_leak_under_each_allocator),
    };

    return tests_run(tests, COUNT_OF(tests));
}
