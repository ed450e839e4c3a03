/* Each allocator's heap walker lists the blocks that a program says it holds, and no others. */
#include "tests/support/walked_target.h"

#include <stdlib.h>

#define CHURN_WALKS 5

/* MEMTRACE_TEST_HEAP names a single row. */
static bool is_selected(const struct walked_heap *heap)
{
    const char *wanted = getenv("MEMTRACE_TEST_HEAP");

    return (!wanted || !strcmp(wanted, heap->name)) && allocator_named(heap->allocator)->walker;
}

#define heaps_each(heap)                                           \
    for (const struct walked_heap *(heap) = walked_heaps;          \
         (heap) < walked_heaps + COUNT_OF(walked_heaps); (heap)++) \
        if (is_selected(heap))

static void expect_near(const struct subject *subject, uint64_t bytes, const char *label,
                        int64_t one_in)
{
    int64_t expected = text_number(subject->listing, label);

    EXPECT(subject, llabs((int64_t)bytes - expected) <= expected / one_in,
           "%lu bytes, against a %sof %ld", bytes, label, expected);
}

static void a_still_heap_gives_exactly_the_blocks_that_are_held(struct test *test)
{
    heaps_each (heap) {
        struct subject *subject = start(test, heap, NULL, WORDS("medium", "list", "await_test"));

        /* The second walk uses what the first remembered. */
        for (int i = 0; i < 2; i++) {
            walk(subject);
            expect_exact(subject);
        }
        finish(subject);
    }
}

static void bytes_in_use_equal_the_allocators_statistics(struct test *test)
{
    heaps_each (heap) {
        if (heap->has_no_statistics)
            continue;

        struct subject *subject =
            start(test, heap, heap->without_caches, WORDS("medium", "list", "await_test"));
        walk(subject);
        expect_near(subject, subject->checked.bytes + subject->checked.header_bytes, "statistic ",
                    1000);
        finish(subject);
    }
}

static void churn_hides_no_block_that_stays(struct test *test)
{
    heaps_each (heap) {
        struct subject *subject = start(test, heap, NULL, WORDS("medium", "churn"));
        uint64_t missed;

        for (int i = 0; i < CHURN_WALKS; i++) {
            image_refresh(&subject->image);
            walk(subject);
            count_held(subject, &missed);
            expect_near(subject, subject->checked.bytes, "total ", 100);
        }
        finish(subject);
    }
}

static void a_corrupt_heap_gives_most_of_its_blocks(struct test *test)
{
    heaps_each (heap) {
        struct subject *subject =
            start(test, heap, NULL, WORDS("medium", "list", "underflow", "loops", "await_test"));
        uint64_t missed;

        walk(subject);

        uint64_t held = count_held(subject, &missed);
        EXPECT(subject, missed < held / 10, "%lu of %lu blocks are missing", missed, held);
        EXPECT(subject, !missed || *subject->checked.walk.gap, "%lu are silently missing", missed);
        finish(subject);
    }
}

static void an_exit_in_mid_walk_leaves_a_gap(struct test *test)
{
    heaps_each (heap) {
        struct subject *subject = start(test, heap, NULL, WORDS("small", "await_test"));

        walk_interrupted(subject, 3, child_kill);
        assert_true(subject->image.is_gone);
        EXPECT(subject, !subject->checked.walk.is_found || *subject->checked.walk.gap, "%s",
               "the walk passes for whole");
        finish(subject);
    }
}

static void a_heap_that_is_released_in_mid_walk_gives_no_more_than_it_held(struct test *test)
{
    heaps_each (heap) {
        struct subject *subject =
            start(test, heap, NULL, WORDS("medium", "await_test", "release", "await_test"));

        walk(subject);

        uint64_t before = subject->checked.bytes;
        walk_interrupted(subject, 2, let_go_on);
        EXPECT(subject, subject->checked.bytes <= before + before / 100, "%lu bytes, from %lu",
               subject->checked.bytes, before);
        image_refresh(&subject->image);
        walk(subject);
        EXPECT(subject, subject->checked.blocks <= heap->other_blocks, "%lu blocks are left",
               subject->checked.blocks);
        finish(subject);
    }
}

static void no_walker_finds_blocks_in_the_heap_of_another(struct test *test)
{
    heaps_each (heap) {
        struct subject *subject = start(test, heap, NULL, WORDS("small", "await_test"));

        allocators_each (allocator) {
            struct checked_walk other = {0};

            if (!allocator->walker || allocator->walker == subject->walker)
                continue;
            checked_walk_run(&other, allocator->walker, &subject->image);
            EXPECT(subject, !other.range_bytes[HEAP_RANGE_BLOCKS], "%s claims memory",
                   allocator->name);
            EXPECT(subject, !other.blocks && !*other.walk.gap, "%s finds a heap", allocator->name);
            checked_walk_free(&other, allocator->walker);
        }
        finish(subject);
    }
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(a_still_heap_gives_exactly_the_blocks_that_are_held),
        TEST(bytes_in_use_equal_the_allocators_statistics),
        TEST(churn_hides_no_block_that_stays),
        TEST(a_corrupt_heap_gives_most_of_its_blocks),
        TEST(an_exit_in_mid_walk_leaves_a_gap),
        TEST(a_heap_that_is_released_in_mid_walk_gives_no_more_than_it_held),
        TEST(no_walker_finds_blocks_in_the_heap_of_another),
    };

    return tests_run(rows, COUNT_OF(rows));
}
