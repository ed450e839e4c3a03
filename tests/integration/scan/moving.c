/* Which blocks a scan calls lost while the program moves its pointers about. */
#include "tests/support/scanned.h"

#include <string.h>

static void assert_right(struct test *test, const struct preload *preload, const char *structure,
                         const char *nodes)
{
    struct child *target =
        scanned_start(test, preload, WORDS("moving", nodes, structure), SIZE_MAX);
    struct scanned *scanned = scanned_run(test, target, NULL);

    assert_false(child_has_ended(target));
    child_kill(target);
    assert_scan(scanned, scanned->result == 0 && scanned->scan.summary.depth == SCAN_WHOLE);
    assert_scan(scanned, scanned->falsely_accused == 0);
    assert_scan(scanned, scanned->truly_lost.blocks >= 500);
    assert_scan(scanned, 100 * scanned->found >= 98 * scanned->truly_lost.blocks);
}

static void assert_right_when_small(struct test *test, const char *structure, size_t other)
{
    assert_right(test, preloads, structure, "20000");
    assert_right(test, &preloads[other], structure, "20000");
}

static void assert_right_in_20_runs(struct test *test, const char *structure)
{
    /* 32 busy threads leave a scan little of a small machine. */
    const char *nodes = strcmp(structure, "threads") ? "1000000" : "200000";

    test_is_long();
    for (int run = 0; run < 20; run++)
        assert_right(test, &preloads[run % PRELOAD_COUNT], structure, nodes);
}

/* Lets the target go on once, between the first walk and the first pass. */
static bool resume_after_walk(void *context, const struct scan_progress *progress)
{
    struct child **target = context;

    if (*target && !strcmp(progress->stage, "following pointers")) {
        scanned_resume(*target, 0);
        *target = NULL;
    }
    return true;
}

static void a_list_that_grows_at_its_head_keeps_its_holder(struct test *test)
{
    preloads_each (preload) {
        struct child *target =
            scanned_start(test, preload, WORDS("moving", "20000", "prepended"), 0);
        struct child *waiting = target;
        struct scan_options options = {SCAN_WHOLE, .proceed = resume_after_walk,
                                       .context = &waiting};
        struct scanned *scanned = scanned_run(test, target, &options);
        const struct folded *holders = scanned_holders(scanned);

        child_kill(target);
        assert_null(waiting);
        assert_scan(scanned, scanned->falsely_accused == 0);
        assert_scan(scanned, folded_sum(holders, "global_head;*") == 20000);
        assert_scan(scanned, folded_sum(holders, "list_owner;*") == 20001);
    }
}

/* The structure of tests/targets/moving.c, the allocator that the short test adds to glibc, and
 * the subject of the tests' names. */
#define STRUCTURES(X)                           \
    X(queue, 1, a_queue)                        \
    X(lru, 2, an_lru_list)                      \
    X(swaps, 3, swapping_entries)               \
    X(far_swaps, 1, entries_that_swap_tables)   \
    X(rehashing, 2, a_rehashing_table)          \
    X(copied_vector, 3, a_copy_on_write_vector) \
    X(threads, 1, producers_and_consumers)

#define AS_TESTS(structure, other, subject)                                      \
    static void only_lost_blocks_are_accused_beside_##subject(struct test *test) \
    {                                                                            \
        assert_right_when_small(test, #structure, other);                        \
    }                                                                            \
    static void twenty_large_scans_are_right_beside_##subject(struct test *test) \
    {                                                                            \
        assert_right_in_20_runs(test, #structure);                               \
    }
STRUCTURES(AS_TESTS)

#define AS_ROWS(structure, other, subject)               \
    TEST(only_lost_blocks_are_accused_beside_##subject), \
        TEST(twenty_large_scans_are_right_beside_##subject),

int main(void)
{
    static const struct test_row tests[] = {TEST(a_list_that_grows_at_its_head_keeps_its_holder),
                                            STRUCTURES(AS_ROWS)};

    return tests_run(tests, COUNT_OF(tests));
}
