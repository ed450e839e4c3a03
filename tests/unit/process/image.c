/* What an image leaves unread, and what it passes over. */
#include "process/live_image.h"
#include "process/threads.h"
#include "tests/support/fake_image.h"

#include <pthread.h>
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

/* More than a page of any size, so that it lies between a stack's end and its record on arm64. */
static __thread char static_tls[100000];

struct started_thread {
    pthread_barrier_t barrier;
    uintptr_t tls;
};

static void *wait_twice(void *context)
{
    struct started_thread *started = context;

    started->tls = (uintptr_t)static_tls;
    pthread_barrier_wait(&started->barrier);
    pthread_barrier_wait(&started->barrier);
    return NULL;
}

static void a_threads_record_is_found_while_it_runs_and_after_it_has_exited(void **state)
{
    struct started_thread started;
    struct process_image image;
    struct modules modules;
    struct error error;
    pthread_t thread;

    (void)state;
    pthread_barrier_init(&started.barrier, NULL, 2);
    assert_int_equal(pthread_create(&thread, NULL, wait_twice, &started), 0);
    pthread_barrier_wait(&started.barrier);
    modules_init(&modules);
    assert_int_equal(image_open(getpid(), &modules, &image, &error), 0);
    assert_int_equal(image.threads.count, 2);
    assert_int_equal(image.threads.items[0].record, pthread_self());
    assert_int_equal(image.threads.items[1].record, thread);
    assert_false(image_thread_has_exited(&image, thread));

    struct address_range data = image_thread_data(&image, thread);
    assert_in_range(started.tls, data.start, data.end - sizeof(static_tls));

    /* The C library keeps the stack for the next thread. */
    pthread_barrier_wait(&started.barrier);
    pthread_join(thread, NULL);
    image.threads.count = 1;
    assert_true(image_thread_has_exited(&image, thread));

    /* A kernel may have merged the stack with the mapping above it. */
    struct maps_entry stack = *image_mapping_at(&image, thread);
    stack.end =
        MIN(stack.end, roundup(MAX(thread + 1, started.tls + sizeof(static_tls)), image.page_size));
    assert_int_equal(image_stack_owner(&image, &stack), thread);
    image_close(&image);
    modules_free(&modules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_stops_short_of_a_device),
        cmocka_unit_test(a_skip_ends_at_the_first_page_in_use),
        cmocka_unit_test(a_threads_record_is_found_while_it_runs_and_after_it_has_exited),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
