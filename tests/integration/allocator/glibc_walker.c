/* The shapes that glibc's heap can take, in a dynamic and in a static program. */
#include "tests/support/walked_target.h"

#define TUNABLE(setting) "GLIBC_TUNABLES=glibc.malloc." setting

static void expect_exact_after(struct test *test, const char *setting, const char *const *scenarios)
{
    for (size_t i = 0; i < COUNT_OF(walked_heaps); i++) {
        const struct walked_heap *heap = &walked_heaps[i];

        if (strcmp(heap->allocator, "glibc") || heap->setting)
            continue;

        struct subject *subject =
            start(test, heap, setting, test_join(test, scenarios, WORDS("list", "await_test")));
        walk(subject);
        expect_exact(subject);
        finish(subject);
    }
}

static void what_others_took_by_sbrk_is_left_out(struct test *test)
{
    expect_exact_after(test, NULL, WORDS("foreign_breaks", "small"));
}

static void a_main_arena_in_mappings_is_found(struct test *test)
{
    expect_exact_after(test, NULL, WORDS("blocked_break", "small"));
    expect_exact_after(test, TUNABLE("hugetlb=2"), WORDS("full_heaps", "small"));
}

static void every_heap_of_an_arena_is_walked(struct test *test)
{
    expect_exact_after(test, NULL, WORDS("full_heaps", "small"));
}

static void aligned_and_merged_mapped_chunks_are_found(struct test *test)
{
    expect_exact_after(test, TUNABLE("mmap_threshold=131072"),
                       WORDS("aligned_mappings", "hidden_mapping", "small"));
}

static void caches_that_a_fork_leaves_without_threads_are_free(struct test *test)
{
    expect_exact_after(test, NULL, WORDS("small", "forked"));
}

static void the_walk_is_exact_under_other_tunables(struct test *test)
{
    texts_each (setting,
                WORDS(TUNABLE("arena_max=1"), TUNABLE("tcache_count=1000"), TUNABLE("tcache_max=0"),
                      TUNABLE("mxfast=160"), TUNABLE("perturb=165"), TUNABLE("mmap_threshold=0"),
                      TUNABLE("mmap_max=0"), TUNABLE("hugetlb=1")))
        expect_exact_after(test, *setting, WORDS("small"));
}

static void memory_that_only_looks_like_chunks_is_not_claimed(struct test *test)
{
    struct subject *subject =
        start(test, &walked_heaps[0], NULL,
              WORDS("false_mapping", "false_breaks", "small", "list", "await_test"));
    uint64_t address, size, missed;

    walk(subject);
    count_held(subject, &missed);
    assert_int_equal(missed, 0);
    for (char *at = subject->listing; next_listed(&at, "foreign ", &address, &size);)
        EXPECT(subject, !checked_range_holds(&subject->checked, HEAP_RANGE_BLOCKS, address),
               "%#lx is not the allocator's", address);
    finish(subject);
}

static void heaps_that_grew_after_the_mappings_were_read_are_followed(struct test *test)
{
    struct subject *subject = start(test, &walked_heaps[0], NULL,
                                    WORDS("small", "await_test", "grow", "list", "await_test"));
    uint64_t missed;

    let_go_on(subject->target);
    subject->listing = file_read(test, subject->target->out_path);
    walk(subject);
    assert_true(count_held(subject, &missed) > 1100);
    assert_int_equal(missed, 0);
    assert_string_equal(subject->checked.walk.gap, "");
    finish(subject);
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(what_others_took_by_sbrk_is_left_out),
        TEST(a_main_arena_in_mappings_is_found),
        TEST(every_heap_of_an_arena_is_walked),
        TEST(aligned_and_merged_mapped_chunks_are_found),
        TEST(caches_that_a_fork_leaves_without_threads_are_free),
        TEST(the_walk_is_exact_under_other_tunables),
        TEST(memory_that_only_looks_like_chunks_is_not_claimed),
        TEST(heaps_that_grew_after_the_mappings_were_read_are_followed),
    };

    return tests_run(rows, COUNT_OF(rows));
}
