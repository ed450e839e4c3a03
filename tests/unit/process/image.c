/* What an image leaves unread, and what it passes over. */
#include "process/live_image.h"
#include "tests/support/fake_image.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#define START 0x7f0000000000ULL

static void a_read_stops_short_of_a_device(void **state)
{
    struct fake_image fake;
    uint64_t words[2], border = START + FAKE_PAGE;

    (void)state;
    fake_image_init(&fake);
    fake_image_map(&fake, START, border, "/data/table");
    fake_image_map(&fake, border, border + FAKE_PAGE, "/dev/dri/card0");
    fake_image_set_use(&fake, START, border + FAKE_PAGE, PAGE_OF_FILE);
    *fake_image_word(&fake, border - 8) = 1;
    *fake_image_word(&fake, border) = 2;
    assert_int_equal(image_read(&fake.image, border - 8, words, sizeof(words)), READ_FAILED);
    assert_int_equal(words[0], 1);
    assert_int_equal(words[1], 0);
    fake_image_free(&fake);
}

static void a_skip_ends_at_the_first_page_in_use(void **state)
{
    const size_t size = 5ULL << 30, offset = (3ULL << 30) + 77 * (size_t)getpagesize();
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    uint64_t start = (uintptr_t)memory, end = start + size;
    struct process_image image;
    struct modules modules;
    struct error error;

    (void)state;
    assert_true(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    modules_init(&modules);
    assert_int_equal(image_open(getpid(), &modules, &image, &error), 0);

    /* An older kernel passes over nothing. */
    bool can_skip = image_skip_unused(&image, start, end) != start;
    assert_int_equal(image_skip_unused(&image, start, end), can_skip ? end : start);
    memory[offset] = 1;
    assert_int_equal(image_skip_unused(&image, start, end), can_skip ? start + offset : start);
    image_close(&image);
    modules_free(&modules);
    munmap(memory, size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_stops_short_of_a_device),
        cmocka_unit_test(a_skip_ends_at_the_first_page_in_use),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
