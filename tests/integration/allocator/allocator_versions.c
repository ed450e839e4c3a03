/* Newer allocators are traced exactly, and what cannot be is never passed off as exact. */
#include "tests/support/harness.h"

#include <stdlib.h>
#include <string.h>

#define VARIANTS TEST_TARGETS "/allocators/"
#define CLASSES (VARIANTS "classes-glibc")
#define EXTENSIONS VARIANTS "extensions"
/* By the names of the development packages, which hold for every version. */
#define JEMALLOC "libjemalloc.so"
#define MIMALLOC "libmimalloc.so"
#define TCMALLOC "libtcmalloc_minimal.so"

static const json_t *process_field(const struct trace *trace, const char *name)
{
    return json_object_get(json_array_get(json_object_get(trace->summary, "processes"), 0), name);
}

static bool is_exact(const struct trace *trace)
{
    const json_t *flag = process_field(trace, "actual_is_exact");

    assert_true(json_is_boolean(flag));
    return json_is_true(flag);
}

/* `command` may begin with more variables. A newer library may need a newer glibc, so every command
 * runs on the one that MEMTRACE_TEST_GLIBC names. */
static struct trace *trace_with(struct test *test, const char *library, const char *const *command)
{
    const char *const *start = WORDS("env", test_format(test, "LD_PRELOAD=%s", library));
    const char *glibc = getenv("MEMTRACE_TEST_GLIBC");

    for (; *command && strchr(*command, '='); command++)
        start = test_join(test, start, WORDS(*command));
    if (glibc)
        start =
            test_join(test, start,
                      WORDS(test_format(test, "%s/" LOADER_NAME, glibc), "--library-path", glibc));

    struct trace *trace = trace_start(test, test_join(test, start, command), NULL);
    trace_finish(trace);
    return trace;
}

static void assert_whole(const struct trace *trace, bool exact)
{
    assert_nothing_lost(trace);
    if (strstr(trace->memtrace->err, "may be missed") || strstr(trace->memtrace->err, "not know"))
        test_fail("%s", trace->memtrace->err);
    assert_ledger(trace);
    assert_int_equal(trace_total(trace, "allocations"), ledger_total(trace, "alloc", "count"));
    assert_int_equal(is_exact(trace), exact);
}

static void assert_inconclusive(struct test *test, const struct trace *trace, const char *reason)
{
    struct child *check =
        child_wait(test, child_start(test, WORDS(TEST_MEMTRACE, "report", trace->recording,
                                                 "--fail-on-leak", "1G", "--fail-on-doubt")));

    assert_int_not_equal(check->status, 0);
    assert_contains(check->err, "inconclusive");
    assert_contains(check->err, reason);
}

static void check_jemalloc_option(struct test *test, const char *library, bool has_option)
{
    struct trace *pages = trace_with(test, library, WORDS(CLASSES, "every_class"));

    assert_whole(pages, true);
    if (!has_option)
        return;

    struct trace *classes =
        trace_with(test, library,
                   WORDS("MALLOC_CONF=disable_large_size_classes:false", CLASSES, "every_class"));
    assert_whole(classes, true);
    /* A block of 70 MiB alone is 10 MiB larger in its class. */
    assert_true(ledger_total(classes, "alloc", "actual") -
                    ledger_total(classes, "alloc", "requested") >
                ledger_total(pages, "alloc", "actual") - ledger_total(pages, "alloc", "requested") +
                    (10 << 20));
}

static void jemalloc_5_3_1_rounds_large_sizes_as_its_option_says(struct test *test)
{
    check_jemalloc_option(test, VARIANTS "libjemalloc-5.3.1.so", true);
}

static void jemalloc_5_2_makes_blocks_aligned_to_a_page_large(struct test *test)
{
    check_jemalloc_option(test, VARIANTS "libjemalloc-5.2.1.so", false);
}

static void each_layout_of_mimalloc_3_has_exact_sizes(struct test *test)
{
    for (const char *const *version = WORDS("30302", "30401", "30600"); *version; version++) {
        const char *library = test_format(test, VARIANTS "libmimalloc-%s.so", *version);
        struct trace *trace = trace_with(test, library, WORDS(EXTENSIONS, "mimalloc_3"));

        assert_whole(trace, true);
        assert_int_equal(trace_total(trace, "allocations"), 8 * 4 + 2);
    }
}

static void googles_tcmalloc_is_traced_through_its_extensions(struct test *test)
{
    struct trace *trace =
        trace_with(test, VARIANTS "libtcmalloc-google.so", WORDS(EXTENSIONS, "google"));

    assert_string_equal(json_string_value(process_field(trace, "allocator")), "tcmalloc");
    assert_whole(trace, false);
}

static void a_version_that_is_not_known_is_not_called_exact(struct test *test)
{
    for (const char *const *name = WORDS("libjemalloc-5.9.0", "libmimalloc-39900"); *name; name++) {
        struct trace *trace = trace_with(test, test_format(test, VARIANTS "%s.so", *name),
                                         WORDS(CLASSES, "unaligned"));

        assert_false(is_exact(trace));
        assert_nothing_lost(trace);
        assert_sum(folded_view(trace, "alloc", "actual"), "*",
                   ledger_total(trace, "alloc", "requested"));
    }
}

static void an_unknown_function_is_reported_to_a_program_that_imports_it(struct test *test)
{
    struct trace *trace = trace_with(test, VARIANTS "libmimalloc-39900.so",
                                     WORDS(EXTENSIONS "-tomorrow", "tomorrow"));

    assert_int_equal(text_occurrences(trace->memtrace->err, "uses mimalloc's mi_malloc_tomorrow"),
                     1);
    assert_int_equal(document_number(trace->summary, "losses.unknown-functions"), 1);
    assert_inconclusive(test, trace, "memtrace does not know");
}

/* Debian 12 and 13 have versions of tcmalloc whose realloc goes by the old size. */
static void resizing_an_unknown_block_under_tcmalloc_is_not_called_exact(struct test *test)
{
    struct trace *trace = trace_with(test, TCMALLOC, WORDS(EXTENSIONS, "resize_older_block"));

    assert_false(is_exact(trace));
    assert_contains(json_string_value(process_field(trace, "command_line")), "resize_older_block");
    assert_true(is_exact(trace_with(test, JEMALLOC, WORDS(EXTENSIONS, "resize_older_block"))));
}

static void tcmallocs_classes_follow_its_environment(struct test *test)
{
    struct trace *usual = trace_with(test, TCMALLOC, WORDS(CLASSES, "every_class"));
    struct trace *changed =
        trace_with(test, TCMALLOC,
                   WORDS("TCMALLOC_TRANSFER_NUM_OBJ=512", "TCMALLOC_OVERRIDE_PAGESIZE=65536",
                         CLASSES, "every_class"));

    assert_whole(changed, true);
    assert_int_not_equal(ledger_total(changed, "alloc", "actual"),
                         ledger_total(usual, "alloc", "actual"));
}

static void a_failing_reallocf_frees_its_block(struct test *test)
{
    struct trace *trace = trace_with(test, MIMALLOC, WORDS(EXTENSIONS, "failing_reallocf"));

    assert_whole(trace, true);
    assert_int_equal(trace_total(trace, "failed_allocations"), 1);
}

static void check_forwarding(struct test *test, const char *library)
{
    struct trace *trace = trace_with(test, library, WORDS(EXTENSIONS, "forwarded"));
    struct folded *live = folded_view(trace, "live", "count");

    assert_sum(live, "*;forwarded;*reallocarr*", 1);
    assert_sum(live, "*;forwarded;mi_dupenv_s*", 1);
    assert_sum(live, "*;forwarded*", 2);
}

static void mimallocs_wrappers_are_seen_through_what_they_call(struct test *test)
{
    check_forwarding(test, MIMALLOC);
}

static void a_destroyed_heap_makes_a_leak_check_inconclusive(struct test *test)
{
    struct trace *trace = trace_with(test, MIMALLOC, WORDS(EXTENSIONS, "destroy_heap"));

    assert_int_equal(document_number(trace->summary, "losses.destroyed-heaps"), 1);
    assert_inconclusive(test, trace, "a heap was destroyed");
}

static void glibc_is_traced_behind_another_allocator(struct test *test)
{
    for (const char *const *library = WORDS(JEMALLOC, TCMALLOC, MIMALLOC); *library; library++) {
        struct trace *trace = trace_with(test, *library, WORDS(EXTENSIONS, "past_the_allocator"));

        assert_nothing_lost(trace);
        assert_sum(folded_view(trace, "alloc", "requested"), "*;past_the_allocator", 87000);
        assert_sum(folded_view(trace, "live", "requested"), "*;past_the_allocator", 7000);
    }
}

static void an_inlined_allocator_is_a_loss_once_it_runs(struct test *test)
{
    struct trace *used = trace_start(test, WORDS(VARIANTS "inlined", "use_it"), NULL);

    trace_finish(used);
    assert_int_equal(document_number(used->summary, "losses.inlined"), 1 + 2);
    assert_inconclusive(test, used, "inlined into its callers");

    struct trace *unused = trace_start(test, WORDS(VARIANTS "inlined", "use_libc"), NULL);
    trace_finish(unused);
    assert_whole(unused, true);
}

static void real_libraries_have_exact_sizes(struct test *test)
{
    const char *list = getenv("MEMTRACE_TEST_ALLOCATORS");

    if (!list)
        test_skip("MEMTRACE_TEST_ALLOCATORS names no libraries to preload");
    for (char *rest = test_format(test, "%s", list), *library; (library = strsep(&rest, ":"));) {
        const char *text = command_output(test, WORDS("strings", library));

        check_jemalloc_option(test, library, strstr(text, "disable_large_size_classes"));
        if (!strstr(text, "mi_malloc"))
            continue;
        assert_whole(trace_with(test, library, WORDS(EXTENSIONS, "mimalloc_3", "failing_reallocf")),
                     true);
        check_forwarding(test, library);
    }
}

static void a_real_glibc_has_exact_sizes(struct test *test)
{
    if (!getenv("MEMTRACE_TEST_GLIBC"))
        test_skip("MEMTRACE_TEST_GLIBC names no folder with another glibc");
    assert_whole(trace_with(test, "", WORDS(CLASSES, "every_class")), true);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(jemalloc_5_3_1_rounds_large_sizes_as_its_option_says),
        TEST(jemalloc_5_2_makes_blocks_aligned_to_a_page_large),
        TEST(each_layout_of_mimalloc_3_has_exact_sizes),
        TEST(googles_tcmalloc_is_traced_through_its_extensions),
        TEST(a_version_that_is_not_known_is_not_called_exact),
        TEST(an_unknown_function_is_reported_to_a_program_that_imports_it),
        TEST(resizing_an_unknown_block_under_tcmalloc_is_not_called_exact),
        TEST(tcmallocs_classes_follow_its_environment),
        TEST(a_failing_reallocf_frees_its_block),
        TEST(mimallocs_wrappers_are_seen_through_what_they_call),
        TEST(a_destroyed_heap_makes_a_leak_check_inconclusive),
        TEST(glibc_is_traced_behind_another_allocator),
        TEST(an_inlined_allocator_is_a_loss_once_it_runs),
        TEST(real_libraries_have_exact_sizes),
        TEST(a_real_glibc_has_exact_sizes),
    };

    return tests_run(tests, COUNT_OF(tests));
}
