/* Threads that wait where the return address is only in the link register. */
#include "scan/hidden_registers.h"

#include "process/live_image.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

/* The empty statement after each call keeps it from becoming a jump. */
#define OWN_FRAME __attribute__((noinline))
#define AFTER_CALL __asm__ volatile("")

static int ends[2];

OWN_FRAME static void wait_in_leaf(void)
{
    char byte;
    register long first __asm__("x0") = ends[0], third __asm__("x2") = 1;
    register long number __asm__("x8") = SYS_read;
    register char *second __asm__("x1") = &byte;

    __asm__ volatile("svc #0" : "+r"(first) : "r"(second), "r"(third), "r"(number) : "memory");
}

OWN_FRAME static void call_leaf(void)
{
    wait_in_leaf();
    AFTER_CALL;
}

OWN_FRAME static void *wait_in_own_code(void *unused)
{
    call_leaf();
    AFTER_CALL;
    return unused;
}

/* From glibc 2.41 on, this ends in a leaf too. */
OWN_FRAME static void *wait_in_library(void *unused)
{
    return read(ends[0], &(char){0}, 1) < 0 ? NULL : unused;
}

static bool waits_in_read(const struct process_image *image)
{
    const struct image_thread *thread = &image->threads.items[1];

    return thread->is_in_system_call && thread->arguments[0] == (uint64_t)ends[0];
}

static void check_wait(void *(*wait)(void *))
{
    struct register_search search = {0};
    struct process_image image;
    struct modules modules;
    struct error error;
    pthread_t thread;

    assert_int_equal(pipe(ends), 0);
    assert_int_equal(pthread_create(&thread, NULL, wait, NULL), 0);
    modules_init(&modules);
    assert_int_equal(image_open(getpid(), &modules, &image, &error), 0);
    while (image.threads.count != 2 || !waits_in_read(&image))
        image_refresh(&image);

    /* The record follows the outermost frame. */
    assert_in_range(hidden_registers_of(&search, &image, &image.threads.items[1]).outermost,
                    thread - 4096, thread);
    close(ends[1]);
    pthread_join(thread, NULL);
    close(ends[0]);
    register_search_free(&search);
    image_close(&image);
    modules_free(&modules);
}

static void the_walk_gets_past_a_leaf_to_the_outermost_frame(void **state)
{
    (void)state;
    check_wait(wait_in_own_code);
    check_wait(wait_in_library);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_walk_gets_past_a_leaf_to_the_outermost_frame),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
