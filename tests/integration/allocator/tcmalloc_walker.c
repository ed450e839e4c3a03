/* What tcmalloc's walker must get right beyond the tests that all walkers share. */
#include "tests/support/scanned.h"
#include "tests/support/walked_target.h"

#define VARIANTS_DIR TEST_TARGETS "/allocators/"

static const struct walked_heap minimal = {"minimal", "tcmalloc", "allocators/heaps-tcmalloc",
                                           .other_blocks = 12};
static const struct walked_heap full = {"full", "tcmalloc", "heaps", "LD_PRELOAD=libtcmalloc.so.4",
                                        .other_blocks = 16};

static struct subject *start_and_walk(struct test *test, const struct walked_heap *heap,
                                      const char *setting, const char *const *scenarios)
{
    struct subject *subject = start(test, heap, setting, scenarios);

    walk(subject);
    return subject;
}

static void settings_that_change_spans_and_caches_are_followed(struct test *test)
{
    texts_each (setting, TEXTS("TCMALLOC_SAMPLE_PARAMETER=5000", "TCMALLOC_TRANSFER_NUM_OBJ=3",
                               "TCMALLOC_AGGRESSIVE_DECOMMIT=true")) {
        struct subject *subject =
            start_and_walk(test, &full, *setting, WORDS("small", "list", "await_test"));

        expect_exact(subject);
        finish(subject);
    }
}

static void the_statistic_differs_only_by_the_object_that_tcmalloc_drops(struct test *test)
{
    struct subject *subject =
        start_and_walk(test, &minimal, NULL, WORDS("medium", "list", "await_test"));
    uint64_t dropped = 0;

    array_each (range, &subject->checked.ranges)
        dropped += range->kind == HEAP_RANGE_METADATA && range->end - range->start == 8 ? 8 : 0;
    assert_int_equal(dropped, strcmp(subject->checked.walk.title, "tcmalloc 2.10") ? 0 : 8);
    assert_int_equal(subject->checked.bytes + dropped, text_number(subject->listing, "statistic "));
    finish(subject);
}

static void all_that_it_took_from_sbrk_is_spans_or_metadata(struct test *test)
{
    struct subject *subject = start_and_walk(test, &minimal, NULL, WORDS("small", "await_test"));
    size_t pages = 0, unclaimed = 0;

    array_each (mapping, &subject->image.mappings)
        for (uint64_t at = mapping->start; !strcmp(mapping->path, "[heap]") && at < mapping->end;
             at += 4096, pages++)
            unclaimed += !checked_range_holds(&subject->checked, HEAP_RANGE_BLOCKS, at) &&
                         !checked_range_holds(&subject->checked, HEAP_RANGE_METADATA, at);
    assert_true(pages > (8 << 20) / 4096);
    /* Spans are aligned to 8 KiB, so one page may lie at either end of the metadata. */
    assert_in_range(unclaimed, 0, 2);
    finish(subject);
}

static void lists_that_loop_are_reported(struct test *test)
{
    struct subject *subject =
        start_and_walk(test, &minimal, NULL, WORDS("medium", "list", "loops", "await_test"));
    uint64_t missed;

    assert_true(count_held(subject, &missed));
    assert_int_equal(missed, 0);
    assert_contains(subject->checked.walk.gap, "free list");
    assert_contains(subject->checked.walk.doubt, "some free blocks count as in use");
    finish(subject);
}

static void a_released_heap_names_the_setting_that_returns_it(struct test *test)
{
    struct subject *subject = start_and_walk(test, &minimal, "TCMALLOC_RELEASE_RATE=0",
                                             WORDS("medium", "release", "await_test"));

    assert_contains(subject->checked.walk.free_meaning, "in whole pages");
    assert_contains(subject->checked.walk.free_meaning, "TCMALLOC_RELEASE_RATE");
    finish(subject);
}

static void other_builds_are_refused_by_name(struct test *test)
{
    static const struct preload builds[] = {
        {"*debugging build of tcmalloc*", "libtcmalloc_minimal_debug.so.4"},
        {"*not Google's TCMalloc*", VARIANTS_DIR "libtcmalloc-google.so"},
        /* Under another name it is like one that is linked into the program. */
        {"no heap was found for the tcmalloc in libother.so*", NULL},
    };
    const char *renamed = file_path(test, "libother.so");

    child_wait(test, child_start(test, WORDS("cp", builds[1].library, renamed)));
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        struct preload preload = {builds[i].name, builds[i].library ? builds[i].library : renamed};
        struct child *target = scanned_start(test, &preload, WORDS("heaps", "await_test"), 0);
        struct scanned *scanned = scanned_run(test, target, NULL);

        assert_scan(scanned, scanned_has_note(scanned, SCAN_NOTE_GAP, preload.name));
        assert_scan(scanned, !scanned->scan.summary.in_use.blocks);
    }
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(settings_that_change_spans_and_caches_are_followed),
        TEST(the_statistic_differs_only_by_the_object_that_tcmalloc_drops),
        TEST(all_that_it_took_from_sbrk_is_spans_or_metadata),
        TEST(lists_that_loop_are_reported),
        TEST(a_released_heap_names_the_setting_that_returns_it),
        TEST(other_builds_are_refused_by_name),
    };

    return tests_run(rows, COUNT_OF(rows));
}
