/* What a scan says holds the blocks that are alive, and what the rest of the memory is. */
#include "tests/support/scanned.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define COUNT 1000 /* as in tests/targets/holding.cpp */
#define MEBIBYTE (1024 * 1024)

static struct folded *holders_with(struct test *test, const struct preload *preload)
{
    struct scanned *scanned =
        scanned_run(test, scanned_start(test, preload, WORDS("holding"), 0), NULL);

    assert_exactly_lost(scanned);
    return scanned_holders(scanned);
}

/* The root holds that many blocks, on paths of at most that many steps. */
static void assert_holds(struct test *test, const struct folded *holders, const char *root,
                         int64_t blocks, int steps)
{
    const char *deeper = test_format(test, "%s;*", root);

    assert_sum(holders, deeper, blocks);
    while (steps--)
        deeper = test_format(test, "%s;*", deeper);
    assert_sum(holders, deeper, 0);
}

static void assert_has_step(const struct folded *holders, const char *pattern, int64_t blocks)
{
    array_each (line, &holders->lines)
        if (text_matches(line->stack, pattern) && line->value == blocks)
            return;
    test_fail("no path like %s has %ld blocks", pattern, (long)blocks);
}

static void each_root_holds_its_blocks_and_repeats_are_folded(struct test *test)
{
    preloads_each (preload) {
        const struct folded *holders = holders_with(test, preload);

        assert_holds(test, holders, "plain_list", COUNT, 1);
        assert_holds(test, holders, "ring", COUNT, 1);
        assert_holds(test, holders, "plain_tree", COUNT, 1);
        assert_holds(test, holders, "hash_table", 1 + COUNT, 2);
        /* The thread also holds what the C library has allocated for it. */
        assert_has_step(holders, "[thread cashier];*", COUNT + 1);
        assert_holds(test, holders, "[*mapping*]", COUNT + 2, 1);
        /* Two globals point to the same list. */
        assert_holds(test, holders, "*_owner", COUNT, 1);
    }
}

static void a_list_of_mixed_sizes_is_one_step(struct test *test)
{
    assert_holds(test, holders_with(test, preloads), "mixed_list", COUNT, 1);
}

static void short_chains_of_mixed_sizes_are_one_step(struct test *test)
{
    const struct folded *holders = holders_with(test, preloads);

    assert_sum(holders, "mixed_table;*", 1 + 60 * COUNT);
    /* The first few are passed before the pattern shows. */
    assert_true(folded_sum(holders, "mixed_table;[array];[linked blocks]") > 59 * COUNT);
}

static void what_may_be_a_stale_link_holds_only_what_nothing_else_does(struct test *test)
{
    const struct folded *holders = holders_with(test, preloads);

    assert_holds(test, holders, "true_holder", 2 + COUNT, 3);
    assert_holds(test, holders, "reused_chunk", 1, 1);
    assert_holds(test, holders, "by_last_word", 1 + COUNT, 2);
}

/* Each container is a block itself. libstdc++ gives a deque blocks of 512 bytes, one more than its
 * elements fill, and a block that lists them. */
static void the_standard_containers_are_folded(struct test *test)
{
    const struct folded *holders = holders_with(test, preloads);

    assert_holds(test, holders, "standard_list", 1 + COUNT, 2);
    assert_holds(test, holders, "standard_map", 1 + COUNT, 2);
    assert_holds(test, holders, "standard_hash", 2 + COUNT, 3);
    assert_holds(test, holders, "standard_deque", 2 + COUNT * 64 / 512 + 1, 3);
}

static void a_path_names_the_classes_on_its_way(struct test *test)
{
    const struct folded *holders = holders_with(test, preloads);

    assert_sum(holders, "customers;shop::Customer", COUNT);
    assert_sum(holders, "customers;shop::Customer;shop::Order", COUNT);
    assert_sum(holders, "customers;shop::Customer;shop::Order;shop::Receipt", COUNT);
}

/* The kernel's counters of RSS may lag by a few pages for each CPU. */
static void assert_rss_is_the_kernels(struct test *test, const struct scanned *scanned, pid_t pid)
{
    const char *rollup =
        command_output(test, WORDS("cat", test_format(test, "/proc/%d/smaps_rollup", pid)));
    int64_t rss = 1024 * text_number(rollup, "Rss:");

    assert_in_range(scanned->scan.summary.memory.rss, rss > MEBIBYTE ? rss - MEBIBYTE : 1,
                    rss + MEBIBYTE);
}

/* The allowance is for what the program had besides. */
#define assert_part(scanned, part, least, allowance)                       \
    assert_scan(scanned, (scanned)->scan.summary.parts[part] >= (least) && \
                             (scanned)->scan.summary.parts[part] <= (least) + (allowance))

static void the_parts_of_rss_are_what_the_program_made(struct test *test)
{
    struct child *target = scanned_start(test, preloads, WORDS("fragile", "parts"), 0);
    struct scanned *scanned = scanned_run(test, target, NULL);

    assert_rss_is_the_kernels(test, scanned, target->pid);
    assert_part(scanned, PART_IN_USE, 4096 * 100, MEBIBYTE / 8);
    assert_part(scanned, PART_FREE, 16 * MEBIBYTE - MEBIBYTE / 8, MEBIBYTE / 2);
    assert_part(scanned, PART_MAPPINGS, 8 * MEBIBYTE, MEBIBYTE / 2);
    assert_part(scanned, PART_STACKS, 2 * MEBIBYTE, MEBIBYTE / 2);
    assert_part(scanned, PART_FILES, 4 * MEBIBYTE, 4 * MEBIBYTE);
    assert_scan(scanned, scanned->scan.summary.parts[PART_UNREAD] == 0);
    assert_scan(scanned, scanned_has_note(scanned, SCAN_NOTE_FREE, "*"));
}

/* The program has touched 16 pages of a block of 64 MiB. */
static void an_untouched_block_is_in_use_but_not_resident(struct test *test)
{
    preloads_each (preload) {
        struct child *target = scanned_start(test, preload, WORDS("fragile", "sparse"), 0);
        struct scanned *scanned = scanned_run(test, target, NULL);
        const struct marked *block = scanned_marks(scanned, "sparse");

        assert_scan(scanned, scanned->scan.summary.in_use.bytes >= 64 * MEBIBYTE);
        assert_scan(scanned, block->seen == 1 && !block->accused);
        assert_in_range(block->resident, 15 * getpagesize(), 17 * getpagesize());
        assert_part(scanned, PART_IN_USE, block->resident, MEBIBYTE);
    }
}

static void an_unknown_allocator_gets_the_parts_of_proc_and_a_reason(struct test *test)
{
    static const struct {
        const char *program, *reason;
    } cases[] = {{"allocators/classes-musl", "*musl*"},
                 {"allocators/classes-musl-static", "*musl*"},
                 {"descent", "*Go*"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct child *target = scanned_start(test, preloads, WORDS(cases[i].program), 0);
        struct scanned *scanned = scanned_run(test, target, NULL);
        const struct scan_summary *summary = &scanned->scan.summary;

        assert_scan(scanned, scanned->result == 0 && summary->depth == SCAN_PROC);
        assert_scan(scanned, scanned_has_note(scanned, SCAN_NOTE_GAP, cases[i].reason));
        assert_scan(scanned, !summary->in_use.blocks && !summary->lost.blocks);
        assert_scan(scanned, summary->parts[PART_STACKS] && summary->parts[PART_FILES]);
        assert_rss_is_the_kernels(test, scanned, target->pid);
    }
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(each_root_holds_its_blocks_and_repeats_are_folded),
        TEST(a_list_of_mixed_sizes_is_one_step),
        TEST(short_chains_of_mixed_sizes_are_one_step),
        TEST(what_may_be_a_stale_link_holds_only_what_nothing_else_does),
        TEST(the_standard_containers_are_folded),
        TEST(a_path_names_the_classes_on_its_way),
        TEST(the_parts_of_rss_are_what_the_program_made),
        TEST(an_untouched_block_is_in_use_but_not_resident),
        TEST(an_unknown_allocator_gets_the_parts_of_proc_and_a_reason),
    };

    /* The targets inherit this. A huge page would make more resident than they have touched. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    return tests_run(tests, COUNT_OF(tests));
}
