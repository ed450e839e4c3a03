/* What jemalloc's walker must get right beyond the tests that all walkers share. */
#include "process/threads.h"
#include "tests/support/fake_image.h"
#include "tests/support/walked_target.h"

#define DESCRIPTOR_ALIGNMENT 128ULL
#define EXTENT_PAGES 5ULL /* the smallest large block, and the spare page */

#define listed_each(address, subject, label)              \
    for (char *at_ = (subject)->listing; at_; at_ = NULL) \
        for (uint64_t(address), size_; next_listed(&at_, label, &(address), &size_);)

static const struct walked_heap special = {
    .name = "jemalloc", .allocator = "jemalloc", .program = "allocators/jemalloc_heap"};

static uint64_t first_listed(const struct subject *subject, const char *label)
{
    char *at = subject->listing;
    uint64_t address = 0, size;

    assert_true(next_listed(&at, label, &address, &size));
    return address;
}

static void expect_as_listed(const struct subject *subject)
{
    assert_string_equal(subject->checked.walk.gap, "");
    assert_string_equal(subject->checked.walk.doubt, "");
    assert_true(first_listed(subject, "held "));
    listed_each (address, subject, "held ")
        EXPECT(subject, checked_block_at(&subject->checked, address).address == address,
               "%#lx is in use", address);
    listed_each (address, subject, "freed ")
        EXPECT(subject, !checked_block_at(&subject->checked, address).count, "%#lx is free",
               address);
}

static void check_scenario(struct test *test, const char *setting, const char *scenario)
{
    struct subject *subject = start(test, &special, setting, WORDS(scenario, "await_test"));

    walk(subject);
    expect_as_listed(subject);
    finish(subject);
}

static void blocks_in_an_explicit_cache_are_free(struct test *test)
{
    check_scenario(test, NULL, "explicit_cache");
}

static void a_cache_that_was_turned_off_claims_no_block(struct test *test)
{
    check_scenario(test, NULL, "cache_turned_off");
}

static void options_that_change_extents_and_caches_are_followed(struct test *test)
{
    texts_each (options, TEXTS("prof:true,lg_prof_sample:8", "dss:primary", "metadata_thp:always",
                               "san_guard_small:1,san_guard_large:1", "slab_sizes:64-4096:8",
                               "tcache_max:4000000,background_thread:true"))
        check_scenario(test, test_format(test, "MALLOC_CONF=%s", *options), "cached");
}

static void a_forked_child_is_walked_without_its_parents_threads(struct test *test)
{
    struct subject *subject =
        start(test, &special, NULL, WORDS("second_thread", "forked", "cached", "await_test"));
    struct error error;

    image_close(&subject->image);
    assert_int_equal(image_open((pid_t)text_number(subject->listing, "child "), &subject->modules,
                                &subject->image, &error),
                     0);
    walk(subject);
    expect_as_listed(subject);
    finish(subject);
}

static void a_second_copy_of_jemalloc_is_walked_too(struct test *test)
{
    static const struct walked_heap both = {.name = "both",
                                            .allocator = "jemalloc",
                                            .program = "allocators/heaps-jemalloc-stripped",
                                            .setting = "LD_PRELOAD=libjemalloc.so.2"};

    /* Without a cache, the preloaded copy has allocated nothing at all. */
    texts_each (setting, TEXTS("MALLOC_CONF=tcache:true", JEMALLOC_WITHOUT_CACHES)) {
        struct subject *subject =
            start(test, &both, *setting, WORDS("small", "list", "await_test"));

        walk(subject);
        expect_as_listed(subject);
        finish(subject);
    }
}

static void a_region_that_is_flushed_in_mid_walk_stays_free(struct test *test)
{
    for (size_t quarters = 1; quarters <= 3; quarters++) {
        struct subject *subject =
            start(test, &special, NULL, WORDS("cached", "await_test", "flush", "await_test"));

        walk_interrupted(subject, quarters, let_go_on);
        expect_as_listed(subject);
        finish(subject);
    }
}

/* ---- With a copy of the target's memory ---- */

struct copied_subject {
    struct subject *subject;
    struct fake_image fake;
};

static void walk_copy(struct copied_subject *copy)
{
    checked_walk_run(&copy->subject->checked, copy->subject->walker, &copy->fake.image);
    assert_null(copy->subject->checked.fault);
}

static void start_copy(struct test *test, const char *scenario, struct copied_subject *out)
{
    out->subject = start(test, &special, NULL, WORDS(scenario, "await_test"));
    fake_image_init(&out->fake);
    fake_image_copy(&out->fake, &out->subject->image);
    walk_copy(out);
}

static void finish_copy(struct copied_subject *copy)
{
    fake_image_free(&copy->fake);
    finish(copy->subject);
}

/* The places in writable memory, beside the stack, that hold `value`. Gives the last of those that
 * are, or are not, in the allocator's records; or 0. */
static uint64_t find_word(struct copied_subject *copy, uint64_t value, bool in_metadata)
{
    uint64_t found = 0;

    table_each (slot, &copy->fake.pages) {
        const struct fake_page *page = table_value(&copy->fake.pages, slot);
        uint64_t start = table_key(&copy->fake.pages, slot) * FAKE_PAGE;
        const struct maps_entry *mapping = image_mapping_at(&copy->fake.image, start);

        if (!mapping->is_writable || !strcmp(mapping->path, "[stack]"))
            continue;
        for (size_t at = 0; at < FAKE_PAGE; at += sizeof(value))
            if (!memcmp(page->bytes + at, &value, sizeof(value)) &&
                checked_range_holds(&copy->subject->checked, HEAP_RANGE_METADATA, start + at) ==
                    in_metadata)
                found = start + at;
    }
    return found;
}

static void only_metadata_points_to_lost_blocks(struct test *test)
{
    struct copied_subject copy;
    size_t in_metadata = 0;

    start_copy(test, "lose", &copy);
    listed_each (address, copy.subject, "lost ") {
        assert_int_equal(find_word(&copy, address, false), 0);
        in_metadata += in_metadata < 5 && find_word(&copy, address, true);
    }
    assert_int_equal(in_metadata, 5);
    finish_copy(&copy);
}

static void an_arena_keeps_its_hooks_alive(struct test *test)
{
    struct copied_subject copy;

    start_copy(test, "hooks_in_a_block", &copy);
    assert_true(find_word(&copy, first_listed(copy.subject, "hooks "), false));
    finish_copy(&copy);
}

static uint64_t page_of(const struct copied_subject *copy)
{
    return (uint64_t)text_number(copy->subject->listing, "page ");
}

/* A descriptor's second word has the address of its large block, and the third its size. */
static uint64_t start_with_descriptor(struct test *test, struct copied_subject *copy,
                                      uint64_t *block)
{
    start_copy(test, "cache_turned_off", copy);
    listed_each (address, copy->subject, "held ") {
        uint64_t descriptor = find_word(copy, address, true) - 8;

        *block = address;
        if (descriptor % DESCRIPTOR_ALIGNMENT == 0 &&
            *fake_image_word(&copy->fake, descriptor + 16) / page_of(copy) == EXTENT_PAGES)
            return descriptor;
    }
    test_fail("no descriptor was found");
}

static void a_descriptor_that_the_tree_does_not_name_is_stale(struct test *test)
{
    struct copied_subject copy;
    uint64_t block, descriptor = start_with_descriptor(test, &copy, &block);
    uint64_t stale = (descriptor | (FAKE_PAGE - 1)) + 1, foreign = 1ULL << 40;
    uint64_t blocks = copy.subject->checked.blocks;

    while (*fake_image_word(&copy.fake, stale + 8) || *fake_image_word(&copy.fake, stale + 64))
        stale += DESCRIPTOR_ALIGNMENT;
    fake_image_write(&copy.fake, stale, fake_image_word(&copy.fake, descriptor),
                     DESCRIPTOR_ALIGNMENT);
    *fake_image_word(&copy.fake, stale + 8) = foreign;
    walk_copy(&copy);
    expect_as_listed(copy.subject);
    assert_int_equal(copy.subject->checked.blocks, blocks);
    assert_false(checked_range_holds(&copy.subject->checked, HEAP_RANGE_BLOCKS, foreign));
    finish_copy(&copy);
}

static void a_corrupt_descriptor_leaves_its_extent_unread(struct test *test)
{
    static const uint64_t sizes[] = {0, 1 << 30, UINT64_MAX};
    struct copied_subject copy;
    uint64_t block, descriptor = start_with_descriptor(test, &copy, &block);
    const struct checked_walk *checked = &copy.subject->checked;
    uint64_t blocks = checked->blocks;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        *fake_image_word(&copy.fake, descriptor + 16) = sizes[i];
        walk_copy(&copy);
        assert_contains(checked->walk.gap, "descriptors are corrupt");
        assert_int_equal(checked->blocks, blocks - 1);
        assert_int_equal(checked->range_bytes[HEAP_RANGE_UNREAD], EXTENT_PAGES * page_of(&copy));
        assert_true(checked_range_holds(checked, HEAP_RANGE_UNREAD, block));
        assert_false(checked_range_holds(checked, HEAP_RANGE_BLOCKS, block));
    }
    fake_image_page(&copy.fake, descriptor)->use = PAGE_IN_SWAP;
    walk_copy(&copy);
    assert_contains(checked->walk.gap, "swapped out");
    assert_true(checked_range_holds(checked, HEAP_RANGE_UNREAD, block));
    finish_copy(&copy);
}

static void a_cache_that_cannot_be_read_raises_a_doubt(struct test *test)
{
    struct copied_subject copy;

    start_copy(test, "cached", &copy);
    listed_each (address, copy.subject, "freed ")
        if (address % 64)
            fake_image_page(&copy.fake, find_word(&copy, address, true))->use = PAGE_IN_SWAP;
    walk_copy(&copy);
    assert_contains(copy.subject->checked.walk.doubt, "thread caches");
    finish_copy(&copy);
}

/* Moves all of the thread's storage by a word, as another version's fields would lie. */
static void another_layout_gives_a_gap_and_no_blocks(struct test *test)
{
    struct copied_subject copy;

    start_copy(test, "cached", &copy);

    uint64_t record = copy.fake.image.threads.items[0].record;
    struct address_range data = image_thread_data(&copy.subject->image, record);
    assert_true(record);
    for (uint64_t at = data.start & -8ULL; at < (data.start < record ? record : data.end); at += 8)
        *fake_image_word(&copy.fake, at) = *fake_image_word(&copy.fake, at + 8);
    walk_copy(&copy);
    assert_contains(copy.subject->checked.walk.doubt, "thread caches");

    checked_walk_free(&copy.subject->checked, copy.subject->walker);
    walk_copy(&copy);
    assert_contains(copy.subject->checked.walk.gap, "not an ordinary build");
    assert_false(copy.subject->checked.walk.is_found);
    assert_int_equal(copy.subject->checked.ranges.count, 0);
    finish_copy(&copy);
}

static void free_memory_is_explained_by_its_largest_part(struct test *test)
{
    static const char *const cases[][2] = {{"thin_slabs", "activedefrag"},
                                           {"empty_slabs", "dirty_decay_ms"},
                                           {"full_caches", "tcache_max"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct subject *subject = start(test, &special, "MALLOC_CONF=dirty_decay_ms:-1",
                                        WORDS(cases[i][0], "await_test"));

        walk(subject);
        assert_contains(subject->checked.walk.free_meaning, cases[i][1]);
        finish(subject);
    }
}

static void redis_has_the_bytes_that_it_reports(struct test *test)
{
    const char *socket = file_path(test, "redis.sock");
    struct subject subject = {.heap = &special, .walker = allocator_named("jemalloc")->walker};
    struct error error;
    uint64_t deadline = 0;

    subject.target =
        child_start(test, WORDS("env", JEMALLOC_WITHOUT_CACHES, "redis-server", "--port", "0",
                                "--unixsocket", socket, "--save", "", "--dir", test->directory,
                                "--enable-debug-command", "yes"));
    child_await(subject.target, subject.target->out_path, "eady to accept connections", 1);
    command_output(test,
                   WORDS("redis-cli", "-s", socket, "debug", "populate", "60000", "k", "1000"));
    modules_init(&subject.modules);
    assert_int_equal(image_open(subject.target->pid, &subject.modules, &subject.image, &error), 0);
    /* Redis renews the figure ten times a second. */
    for (;; test_wait(&deadline, "the walk to agree with Redis")) {
        int64_t reported =
            text_number(command_output(test, WORDS("redis-cli", "-s", socket, "info", "memory")),
                        "allocator_allocated:");

        walk(&subject);
        if (llabs((int64_t)subject.checked.bytes - reported) <= reported / 1000)
            break;
    }
    assert_true(subject.checked.bytes > 60000ULL * 1000);
    assert_string_equal(subject.checked.walk.gap, "");
    finish(&subject);
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(blocks_in_an_explicit_cache_are_free),
        TEST(a_cache_that_was_turned_off_claims_no_block),
        TEST(options_that_change_extents_and_caches_are_followed),
        TEST(a_forked_child_is_walked_without_its_parents_threads),
        TEST(a_second_copy_of_jemalloc_is_walked_too),
        TEST(a_region_that_is_flushed_in_mid_walk_stays_free),
        TEST(only_metadata_points_to_lost_blocks),
        TEST(an_arena_keeps_its_hooks_alive),
        TEST(a_descriptor_that_the_tree_does_not_name_is_stale),
        TEST(a_corrupt_descriptor_leaves_its_extent_unread),
        TEST(a_cache_that_cannot_be_read_raises_a_doubt),
        TEST(another_layout_gives_a_gap_and_no_blocks),
        TEST(free_memory_is_explained_by_its_largest_part),
        TEST(redis_has_the_bytes_that_it_reports),
    };

    return tests_run(rows, COUNT_OF(rows));
}
