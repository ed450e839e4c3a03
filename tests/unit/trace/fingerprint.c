/* Checks of single blocks. */
#include "trace/estimate/fingerprint.h"

#include "bpf/allocator/glibc.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define SECRET 0x5ec2e7
#define ADDRESS 0x55d0c0de1230ULL

static const struct block_place plain = {ADDRESS, 64, 64, SIZE_REQUESTED};
/* A chunk of 80 bytes, after one that is in use. */
static const struct block_place chunk = {ADDRESS, 64, 72, SIZE_GLIBC};
static const struct block_view in_use = {PAGE_RESIDENT, 80 | 1, {1, 2, 3, 4, 5, 6, 7, 8}, 80 | 1};

static enum block_change after(const struct block_place *place, const struct block_view *view)
{
    struct fingerprint print = {0};

    assert_int_equal(fingerprint_check(&print, place, &in_use, SECRET), BLOCK_SAME);
    return fingerprint_check(&print, place, view, SECRET);
}

static void two_changed_words_are_a_write_and_three_may_be_another_block(void **state)
{
    static const enum block_change expected[] = {BLOCK_SAME, BLOCK_WRITTEN, BLOCK_WRITTEN,
                                                 BLOCK_OVERWRITTEN};
    struct block_view view = in_use;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(expected); view.words[i++] += 100) {
        assert_int_equal(after(&plain, &view), expected[i]);
        assert_int_equal(after(&chunk, &view), expected[i]);
    }
}

static void changes_add_up_over_checks(void **state)
{
    struct fingerprint print = {0};
    struct block_view view = in_use;

    (void)state;
    for (size_t i = 0; i < 3; view.words[i++] += 100)
        assert_true(fingerprint_check(&print, &plain, &view, SECRET) <= BLOCK_WRITTEN);
    assert_int_equal(fingerprint_check(&print, &plain, &view, SECRET), BLOCK_OVERWRITTEN);
}

static void words_that_the_owner_wrote_are_told_from_those_that_it_found(void **state)
{
    struct fingerprint print = {.words = {word_digest(9), word_digest(2), 0, word_digest(4)}};
    struct block_view view = {PAGE_RESIDENT, .words = {1, 2, 3, 0}};

    (void)state;
    assert_int_equal(fingerprint_check(&print, &plain, &view, SECRET), BLOCK_SAME);
    assert_int_equal(print.own, 1 << 0 | 1 << 2);
    assert_int_equal(print.inherited, 1 << 1);
}

static void a_neighbours_words_do_not_count(void **state)
{
    struct block_view view = in_use;

    (void)state;
    memset(&view.words[8], 0xff, 8 * sizeof(*view.words));
    assert_int_equal(after(&plain, &view), BLOCK_SAME);
}

static void glibcs_headers_show_a_merged_or_binned_chunk(void **state)
{
    struct block_view merged = in_use, binned = in_use, after_a_free_one = in_use;

    (void)state;
    merged.header = 160 | 1;
    binned.next_header = 80;
    after_a_free_one.header = 80;
    assert_int_equal(after(&chunk, &merged), BLOCK_GONE);
    assert_int_equal(after(&chunk, &binned), BLOCK_GONE);
    assert_int_equal(after(&chunk, &after_a_free_one), BLOCK_SAME);
}

/* Up to glibc 2.42 the header has the mapping's length, and from 2.43 that less 16. */
static void a_mapped_chunk_is_live_in_either_layout(void **state)
{
    const uint64_t address = 0x7f0000400010, length = 1 << 20;

    (void)state;
    for (uint64_t less = 0; less <= 16; less += 16) {
        struct block_place by_call = {address, 1000000, length - (less ? 24 : 16), SIZE_GLIBC};
        struct block_place by_mapping = {address, length - 16, length - 16, SIZE_GLIBC};

        for (int known = 0; known < 2; known++) {
            const struct block_place *place = known ? &by_call : &by_mapping;
            struct block_view view = {PAGE_RESIDENT, (length - less) | 2, {1, 2}, 80};
            struct fingerprint print = {0};

            assert_int_equal(fingerprint_check(&print, place, &view, SECRET), BLOCK_SAME);
            view.header += 4096;
            assert_int_equal(fingerprint_check(&print, place, &view, SECRET), BLOCK_GONE);
            view.header -= 4096 + 32;
            assert_int_equal(fingerprint_check(&print, place, &view, SECRET), BLOCK_GONE);
        }
    }
}

static void a_mapped_chunks_size_follows_from_where_it_ends(void **state)
{
    const uint64_t mapping = 0x7f0000400000, length = 64 << 12;

    (void)state;
    /* An aligned chunk starts later in its mapping. */
    for (uint64_t lead = 0; lead < 3 << 12; lead += 16) {
        uint64_t address = mapping + lead + 16, room = mapping + length - address;

        assert_int_equal(size_glibc((length - lead) | 2, address), room);
        assert_int_equal(size_glibc((length - lead - 16) | 2, address), room - 8);
        assert_int_equal(size_glibc((length - lead - 32) | 2, address), 0);
    }
    assert_int_equal(size_glibc(0, mapping + 16), 0);
    assert_int_equal(size_glibc(88 | 1, mapping + 16), 0);
}

static void a_free_lists_link_is_told_from_a_programs_own(void **state)
{
    struct block_view view = in_use;
    uint64_t random = 1;
    unsigned mistaken = 0;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        struct block_place place = chunk;

        place.address = 0x550000000000 + random_next(&random) % (1ULL << 41) / 16 * 16;
        uint64_t neighbour = place.address + 80 * (1 + random_next(&random) % 100000);
        view.words[0] = (round % 2 ? neighbour : 0) ^ place.address >> 12;
        mistaken += after(&place, &view) != BLOCK_GONE;
        view.words[0] = neighbour;
        mistaken += after(&place, &view) != BLOCK_WRITTEN;
    }
    /* A hash of 16 bits misses one change in 65,536. */
    assert_in_range(mistaken, 0, 2);
}

static void a_returned_page_is_a_free_but_a_swapped_one_is_not(void **state)
{
    struct block_view absent = {.page = PAGE_ABSENT}, swapped = {.page = PAGE_UNKNOWN};
    struct fingerprint never_touched = {0};

    (void)state;
    assert_int_equal(after(&plain, &absent), BLOCK_GONE);
    assert_int_equal(after(&chunk, &swapped), BLOCK_SAME);
    assert_int_equal(fingerprint_check(&never_touched, &plain, &absent, SECRET), BLOCK_SAME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_changed_words_are_a_write_and_three_may_be_another_block),
        cmocka_unit_test(changes_add_up_over_checks),
        cmocka_unit_test(words_that_the_owner_wrote_are_told_from_those_that_it_found),
        cmocka_unit_test(a_neighbours_words_do_not_count),
        cmocka_unit_test(glibcs_headers_show_a_merged_or_binned_chunk),
        cmocka_unit_test(a_mapped_chunk_is_live_in_either_layout),
        cmocka_unit_test(a_mapped_chunks_size_follows_from_where_it_ends),
        cmocka_unit_test(a_free_lists_link_is_told_from_a_programs_own),
        cmocka_unit_test(a_returned_page_is_a_free_but_a_swapped_one_is_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
