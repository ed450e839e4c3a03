/* Which blocks of a still program a scan calls lost. */
#include "tests/support/scanned.h"

#include "process/memory.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void lost_blocks_equal_leak_sanitizers(struct test *test)
{
    static const struct preload sanitizer = {"LeakSanitizer", "liblsan.so.0"};
    const char *const *command = WORDS("losses", "singles", "many", "cycles", "indirect", "large",
                                       "exited_threads", "freed_holders", "dead_frame");

    test_setenv(test, "LSAN_OPTIONS", "symbolize=0");
    struct child *checked = scanned_start(test, &sanitizer, command, 0);
    target_resume(checked);
    const char *summary = strstr(child_wait(test, checked)->err, "SUMMARY");
    assert_non_null(summary);

    preloads_each (preload) {
        struct scanned *scanned = scanned_run(test, scanned_start(test, preload, command, 0), NULL);
        uint64_t blocks = 0, requested = 0;

        assert_contains(scanned->scan.summary.allocator, preload->name);
        assert_exactly_lost(scanned);
        array_each (marks, &scanned->marks) {
            blocks += marks->accused;
            requested += marks->accused ? marks->requested : 0;
        }
        assert_int_equal(blocks, text_number(summary, "leaked in "));
        assert_int_equal(requested, text_number(summary, "LeakSanitizer: "));
        /* One thread's registers cannot hold that many. */
        assert_scan(scanned, scanned_marks(scanned, "lost_many")->certain >= 980);
    }
}

static struct child *start_hiding(struct test *test, const struct preload *preload,
                                  const char *const *places, size_t running)
{
    const char *const *command =
        WORDS("hiding", TEST_TARGETS "/libkeeper.so", file_path(test, "mapped"));

    return scanned_start(test, preload, test_join(test, command, places), running);
}

/* Shows that the places alone held the blocks. */
static void assert_lost_once_cleared(struct test *test, struct child *target)
{
    scanned_resume(target, 0);

    struct scanned *scanned = scanned_run(test, target, NULL);
    array_each (marks, &scanned->marks)
        marks->is_lost = true;
    array_each (marks, &scanned->marks)
        assert_scan(scanned, marks->accused == marks->total.blocks);
}

static void assert_alive(struct test *test, const char *const *places, size_t running)
{
    preloads_each (preload) {
        struct child *target = start_hiding(test, preload, places, running);
        struct scanned *scanned = scanned_run(test, target, NULL);

        assert_exactly_lost(scanned);
        array_each (marks, &scanned->marks)
            assert_scan(scanned, marks->seen == marks->total.blocks);
        assert_lost_once_cleared(test, target);
    }
}

static void globals_and_pointers_of_every_form_keep_blocks_alive(struct test *test)
{
    assert_alive(test,
                 WORDS("global", "library_global", "interior", "last_byte", "low_tag", "high_tag",
                       "top_byte", "packed_global", "packed_block"),
                 0);
}

static void mappings_and_epoll_data_keep_blocks_alive(struct test *test)
{
    assert_alive(test,
                 WORDS("anonymous", "read_only", "no_access", "executable", "shared",
                       "private_file", "shared_file", "epoll_data"),
                 0);
}

static void threads_and_coroutines_keep_blocks_alive(struct test *test)
{
    assert_alive(test,
                 WORDS("stack", "static_tls", "dynamic_tls", "early_key", "late_key", "other_stack",
                       "other_static_tls", "other_dynamic_tls", "other_early_key", "other_late_key",
                       "mapped_coroutine", "allocated_coroutine", "below_given_stack"),
                 0);
}

static void a_process_outlives_its_main_thread(struct test *test)
{
    assert_alive(test, WORDS("main_exits", "global", "stack", "static_tls", "epoll_data"), 0);
}

static void a_running_threads_register_keeps_a_block_alive(struct test *test)
{
    struct child *target = start_hiding(test, preloads, WORDS("running_register"), 1);

    assert_exactly_lost(scanned_run(test, target, NULL));
    assert_lost_once_cleared(test, target);
}

static void an_exited_threads_result_is_alive_until_it_is_joined(struct test *test)
{
    struct child *target = start_hiding(test, preloads, WORDS("thread_result"), 0);

    assert_exactly_lost(scanned_run(test, target, NULL));
}

/* For a pointer that cannot be read without harm. */
static void assert_alive_or_in_doubt(struct test *test, struct child *target, const char *reason)
{
    struct scanned *scanned = scanned_run(test, target, NULL);

    assert_scan(scanned, scanned->found == scanned->truly_lost.blocks);
    assert_scan(scanned, scanned->falsely_certain == 0);
    assert_scan(scanned,
                !scanned->falsely_accused || scanned_has_note(scanned, SCAN_NOTE_DOUBT, reason));
}

static void what_a_blocked_threads_register_holds_is_not_certainly_lost(struct test *test)
{
    struct child *target = start_hiding(test, preloads, WORDS("blocked_register"), 0);

    assert_alive_or_in_doubt(test, target, "*register*");
}

static void what_absent_shared_memory_holds_is_not_certainly_lost(struct test *test)
{
    struct child *target = start_hiding(test, preloads, WORDS("shared_but_absent"), 0);

    assert_alive_or_in_doubt(test, target, "*shared*");
}

static void what_unreadable_memory_holds_is_not_certainly_lost(struct test *test)
{
    struct child *target = start_hiding(test, preloads, WORDS("secret"), 0);

    assert_alive_or_in_doubt(test, target, "*refused*");
}

static void one_page_of_a_sparse_mapping_keeps_blocks_alive(struct test *test)
{
    struct child *target = start_hiding(test, preloads, WORDS("sparse"), 0);

    assert_exactly_lost(scanned_run(test, target, NULL));
    assert_lost_once_cleared(test, target);
}

/* A block may have begun there since the walk. Trying each pair of pointers would take minutes. */
static void pointers_into_free_memory_keep_what_it_points_to_alive(struct test *test)
{
    struct child *target = start_hiding(test, preloads, WORDS("running_register", "dangling"), 1);
    struct scanned *scanned = scanned_run(test, target, NULL);

    child_kill(target);
    assert_scan(scanned, scanned->scan.summary.in_use.blocks > 200000);
    assert_scan(scanned, scanned->found == scanned->truly_lost.blocks);
    assert_scan(scanned, scanned->scan.summary.lost.blocks <= scanned->found + 1000);
}

/* Few machines that run tests have swap, so this program's `pread` reports one page as swapped. */
static uint64_t swapped_page, swapped_lookups;

static bool is_pagemap(int descriptor)
{
    char link[64], path[256] = "";

    snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof(path) - 1) > 0 && text_matches(path, "*/pagemap");
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t pread(int descriptor, void *out, size_t size, off_t offset)
{
    ssize_t length = syscall(SYS_pread64, descriptor, out, size, offset);
    uint64_t index = swapped_page - (uint64_t)offset / sizeof(uint64_t);

    if (swapped_page && length > 0 && index < (size_t)length / sizeof(uint64_t) &&
        is_pagemap(descriptor)) {
        ((uint64_t *)out)[index] = PAGEMAP_SWAPPED;
        swapped_lookups++;
    }
    return length;
}

static void what_a_swapped_page_holds_is_not_certainly_lost(struct test *test)
{
    struct child *target = start_hiding(test, preloads, WORDS("swappable"), 0);

    swapped_page = (uint64_t)text_number(file_read(test, target->out_path), "page ");
    struct scanned *scanned = scanned_run(test, target, NULL);
    swapped_page = 0;

    assert_true(swapped_lookups > 0);
    /* A page can hold pointers to all of them. */
    assert_scan(scanned, scanned->scan.summary.certainly_lost.blocks == 0);
    assert_scan(scanned, scanned_has_note(scanned, SCAN_NOTE_DOUBT, "*swap*"));
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(lost_blocks_equal_leak_sanitizers),
        TEST(globals_and_pointers_of_every_form_keep_blocks_alive),
        TEST(mappings_and_epoll_data_keep_blocks_alive),
        TEST(threads_and_coroutines_keep_blocks_alive),
        TEST(a_process_outlives_its_main_thread),
        TEST(a_running_threads_register_keeps_a_block_alive),
        TEST(an_exited_threads_result_is_alive_until_it_is_joined),
        TEST(what_a_blocked_threads_register_holds_is_not_certainly_lost),
        TEST(what_absent_shared_memory_holds_is_not_certainly_lost),
        TEST(what_unreadable_memory_holds_is_not_certainly_lost),
        TEST(one_page_of_a_sparse_mapping_keeps_blocks_alive),
        TEST(pointers_into_free_memory_keep_what_it_points_to_alive),
        TEST(what_a_swapped_page_holds_is_not_certainly_lost),
    };

    return tests_run(tests, COUNT_OF(tests));
}
