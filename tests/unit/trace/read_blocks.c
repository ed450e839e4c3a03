/* Reading blocks changes nothing in the process that has them. */
#include "trace/estimate/read_blocks.h"
#include "process/memory.h"
#include "process/proc.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define PAGES 3
#define WORDS_PER_PAGE (MIN_PAGE_SIZE / 8)
#define PAGEMAP_EXCLUSIVE (1ULL << 56)
#define PAGEMAP_PRESENT (1ULL << 63)

/* The first two pages hold each word's index and are shared with the child. The last is untouched.
 */
struct fixture {
    uint64_t *words;
    pid_t child;
};

static int fork_sharer(void **state)
{
    static struct fixture fixture;

    fixture.words = mmap(NULL, PAGES * MIN_PAGE_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < 2 * WORDS_PER_PAGE; i++)
        fixture.words[i] = i;
    fixture.child = fork();
    while (!fixture.child)
        pause();
    *state = &fixture;
    return fixture.child < 0;
}

static int end_sharer(void **state)
{
    struct fixture *fixture = *state;

    kill(fixture->child, SIGKILL);
    waitpid(fixture->child, NULL, 0);
    return munmap(fixture->words, PAGES * MIN_PAGE_SIZE);
}

static uint64_t page_flags(const struct fixture *fixture, size_t page)
{
    int pagemap = proc_open(fixture->child, "pagemap", O_RDONLY);
    uint64_t entry = 0;

    assert_int_equal(pread(pagemap, &entry, sizeof(entry),
                           (off_t)(((uintptr_t)fixture->words / MIN_PAGE_SIZE + page) * 8)),
                     sizeof(entry));
    close(pagemap);
    return entry & (PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE);
}

/* Of glibc blocks anywhere in the three pages, also across their edges. */
static void blocks_are_read_as_they_are_and_pages_stay_as_they_were(void **state)
{
    const struct fixture *fixture = *state;
    uint64_t seed = 7;

    for (int round = 0; round < 3000; round++) {
        size_t first = 1 + random_next(&seed) % (PAGES * WORDS_PER_PAGE - 100);
        size_t count = 3 + random_next(&seed) % 40, end = 2 * WORDS_PER_PAGE;
        struct block_place place = {(uintptr_t)&fixture->words[first], 8 * count, 8 * count,
                                    SIZE_GLIBC};
        struct block_view view;

        proc_peek_blocks(fixture->child, &place, &view, 1);
        assert_int_equal(view.page, first - 1 < end ? PAGE_RESIDENT : PAGE_ABSENT);
        if (view.page != PAGE_RESIDENT)
            continue;
        assert_int_equal(view.header, first - 1);
        for (size_t i = 0; i < FINGERPRINT_WORDS; i++)
            assert_int_equal(view.words[i], i < count && first + i < end ? first + i : 0);
        assert_int_equal(view.next_header, first + count < end ? first + count : 0);
    }
    assert_int_equal(page_flags(fixture, 0), PAGEMAP_PRESENT);
    assert_int_equal(page_flags(fixture, 1), PAGEMAP_PRESENT);
    assert_int_equal(page_flags(fixture, 2), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(blocks_are_read_as_they_are_and_pages_stay_as_they_were,
                                        fork_sharer, end_sharer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
