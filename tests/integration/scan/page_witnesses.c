/* The stacks that map and first touch memory, on tests/targets/pages.c and remapping.c. */
#include "tests/support/harness.h"

#include "store/store.h"

#include <signal.h>
#include <string.h>

/* A busy machine has no CPU to spare, so the budget must pay. */
#define QUICKLY "--budget", "50%", "-i", "100ms", "--cpu", "off"
#define PAGE ((uint64_t)getpagesize())

/* A witness of the latest scan, with the innermost function of its stack. */
struct found {
    struct scan_witness witness;
    const char *site;
};

struct findings {
    enum scan_depth depth;
    ARRAY(struct found) list;
};

static const char *site_of(struct test *test, const struct catalog *catalog, uint32_t stack)
{
    struct calls calls = {0};
    const char *site = "";

    catalog_calls(catalog, catalog_stack(catalog, stack), &calls);
    array_each (call, &calls.list) {
        if (!*site && !call->inlined)
            site = test_format(test, "%s", catalog_name(catalog, call->source.function));
    }
    array_free(&calls.list);
    return site;
}

static struct findings read_latest_scan(const struct trace *trace)
{
    struct findings findings = {0};
    struct recording_facts facts;
    struct store_reader *reader;
    struct epoch_filter filter;
    struct catalog catalog;
    struct error error;
    unsigned depths;

    catalog_init(&catalog);
    assert_int_equal(store_open(trace->recording, &catalog, &facts, &reader, &error), 0);
    assert_int_equal(store_resolve(reader, &(struct selection){0}, &filter, &error), 0);
    assert_int_equal(store_select_scans(reader, &filter, false, &depths, &error), 0);
    for (const struct epoch *epoch; store_next(reader, ~0U, &epoch, &error) > 0;) {
        const struct scan *scan = epoch->processes.count ? epoch->processes.items->scan : NULL;

        if (!scan)
            continue;
        findings.depth = scan->summary.depth;
        findings.list.count = 0;
        array_each (witness, &scan->named_witnesses)
            *array_add(&findings.list) =
                (struct found){*witness, site_of(trace->test, &catalog, witness->origin)};
    }
    store_reader_close(reader);
    catalog_free(&catalog);
    test_own(trace->test, findings.list.items);
    return findings;
}

static struct scan_witness sum_of(const struct findings *findings, const char *site,
                                  enum witness_kind kind, enum memory_part part)
{
    struct scan_witness sum = {0};

    array_each (found, &findings->list) {
        if (!strcmp(found->site, site) && found->witness.kind == kind &&
            found->witness.part == part) {
            sum.count += found->witness.count;
            sum.bytes += found->witness.bytes;
        }
    }
    return sum;
}

/* Ends the trace after a scan in which that site has witnesses among the other mappings. */
static struct findings await_site(struct trace *trace, const char *site, enum witness_kind kind,
                                  enum scan_depth depth)
{
    for (uint64_t deadline = 0;; trace_await_intervals(trace, 1)) {
        struct findings findings = read_latest_scan(trace);

        if (findings.depth >= depth && sum_of(&findings, site, kind, PART_MAPPINGS).count) {
            trace_stop(trace, SIGINT);
            return findings;
        }
        test_wait(&deadline, "a scan with witnesses");
    }
}

static struct trace *start(struct test *test, const char *const *command, const char *heap,
                           const char *const *options)
{
    struct child *target = child_start(test, command);

    target_await(target);
    test->heap = heap;

    struct trace *trace = trace_attach(test, target, options);
    trace_await_intervals(trace, 1);
    target_resume(target);
    return trace;
}

static const struct {
    const char *site;
    enum memory_part part;
    uint64_t mapped; /* resident pages */
    uint64_t touched;
} expected_pages[] = {
    {"keep_three", PART_MAPPINGS, 24, 24},       {"unmap_again", PART_MAPPINGS, 0, 0},
    {"take_its_place", PART_MAPPINGS, 16, 0},    {"lose_the_middle", PART_MAPPINGS, 12, 12},
    {"replace_the_middle", PART_MAPPINGS, 1, 1}, {"wish_for_a_taken_place", PART_MAPPINGS, 3, 3},
    {"keep_shared", PART_FILES, 5, 5},           {"keep_aligned", PART_MAPPINGS, 2, 2},
    {"map_before_a_move", PART_MAPPINGS, 0, 0},  {"move_and_grow", PART_MAPPINGS, 6, 2},
    {"fill_array", PART_MAPPINGS, 0, 10},        {"give_half_back", PART_MAPPINGS, 0, 6},
    {"touch_again", PART_MAPPINGS, 0, 4},        {"read_into_new_pages", PART_MAPPINGS, 0, 7},
    {"fill_older_block", PART_IN_USE, 0, 20},    {"keep_large", PART_MAPPINGS, 0, 0},
    {"fill_large", PART_IN_USE, 0, 30},          {"fill_and_free", PART_IN_USE, 0, 0},
    {"keep_small_blocks", PART_IN_USE, 0, 0},
};

static void assert_pages(const struct findings *findings, bool has_mappings)
{
    for (size_t i = 0; i < COUNT_OF(expected_pages); i++) {
        const char *site = expected_pages[i].site;
        uint64_t mapped = sum_of(findings, site, WITNESS_MAPPING, expected_pages[i].part).bytes;
        uint64_t touched = sum_of(findings, site, WITNESS_TOUCH, expected_pages[i].part).bytes;

        if (mapped != (has_mappings ? expected_pages[i].mapped * PAGE : 0) ||
            (has_mappings && touched != expected_pages[i].touched * PAGE))
            test_fail("%s has mapped %.1f pages and touched %.1f", site,
                      (double)mapped / getpagesize(), (double)touched / getpagesize());
    }
}

static void trace_pages(struct test *test, const char *heap)
{
    struct trace *trace = start(test, WORDS(target_path(test, "pages")), heap, WORDS(QUICKLY));
    struct findings findings = await_site(trace, "come_last", WITNESS_TOUCH, SCAN_WHOLE);
    struct scan_witness huge = sum_of(&findings, "use_huge_pages", WITNESS_TOUCH, PART_MAPPINGS);

    assert_pages(&findings, true);
    assert_int_equal(sum_of(&findings, "keep_three", WITNESS_MAPPING, PART_MAPPINGS).count, 3);
    assert_int_equal(sum_of(&findings, "start_and_join", WITNESS_MAPPING, PART_STACKS).count, 0);
    assert_int_equal(
        sum_of(&findings, "start_on_the_same_stack", WITNESS_MAPPING, PART_STACKS).count, 1);
    /* Whether or not the kernel had huge pages to give, two touches explain all that is there. */
    assert_int_equal(huge.count, 2);
    assert_int_equal(huge.bytes,
                     sum_of(&findings, "use_huge_pages", WITNESS_MAPPING, PART_MAPPINGS).bytes);
    assert_int_equal(sum_of(&findings, "fill_and_free", WITNESS_BLOCK, PART_IN_USE).count, 0);
    assert_int_equal(sum_of(&findings, "fill_large", WITNESS_BLOCK, PART_IN_USE).count, 0);
    if (test->jemalloc)
        return;
    assert_int_equal(sum_of(&findings, "keep_large", WITNESS_BLOCK, PART_IN_USE).count, 1);
    assert_int_equal(sum_of(&findings, "keep_large_at_the_break", WITNESS_BLOCK, PART_IN_USE).count,
                     1);
}

static void each_page_belongs_to_its_latest_mapping_and_toucher(struct test *test)
{
    /* The other allocator has the other mode. */
    trace_pages(test, test->jemalloc ? NULL : "windowed");
}

/* Every place that a call wishes for then seems to be free. */
static void a_refused_wish_leaves_the_mappings_in_its_way_their_samples(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "vma-lookups");
    trace_pages(test, "windowed");
}

static void touches_do_without_the_hook_on_mappings(struct test *test)
{
    test_is_long();
    test_setenv(test, "MEMTRACE_WITHOUT", "mapping-searches");

    struct trace *trace = start(test, WORDS(target_path(test, "pages")), NULL, WORDS(QUICKLY));
    struct findings findings = await_site(trace, "come_last", WITNESS_TOUCH, SCAN_WHOLE);
    assert_pages(&findings, false);
    assert_int_equal(sum_of(&findings, "keep_three", WITNESS_TOUCH, PART_MAPPINGS).bytes,
                     24 * PAGE);
}

/* Each mapping that is kept lies where a thousand others were, and one of those can be there. */
static void a_rare_mapping_is_told_from_many_brief_ones(struct test *test)
{
    test_is_long();

    struct trace *trace =
        start(test, WORDS(target_path(test, "remapping"), "touching"), NULL, WORDS(QUICKLY));
    struct findings findings = await_site(trace, "map_for_good", WITNESS_MAPPING, SCAN_PROC);
    assert_true(sum_of(&findings, "map_briefly", WITNESS_MAPPING, PART_MAPPINGS).count <= 1);
    assert_true(sum_of(&findings, "map_briefly", WITNESS_TOUCH, PART_MAPPINGS).count <= 16);
}

static void constant_mapping_and_touching_keeps_to_the_budget(struct test *test)
{
    test_is_long();
    for (int touches = 0; touches < 2; touches++) {
        struct trace *trace =
            start(test, WORDS(target_path(test, "remapping"), touches ? "touching" : "mapping"),
                  NULL, WORDS("-i", "1s", "--cpu", "off"));

        trace_await_intervals(trace, 4);
        trace_stop(trace, SIGINT);
        child_kill(trace->target);

        double overhead = json_number_value(json_object_get(trace->summary, "overhead"));
        assert_true(overhead > 0.001 && overhead < 0.02);
        if (!touches)
            assert_contains(trace->memtrace->err, "maps and unmaps too often for the budget");
    }
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(ATTACHED, each_page_belongs_to_its_latest_mapping_and_toucher),
        TEST(a_refused_wish_leaves_the_mappings_in_its_way_their_samples),
        TEST(touches_do_without_the_hook_on_mappings),
        TEST(a_rare_mapping_is_told_from_many_brief_ones),
        TEST(constant_mapping_and_touching_keeps_to_the_budget),
    };

    return tests_run(tests, COUNT_OF(tests));
}
