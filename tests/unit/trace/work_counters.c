/* The search for counters, in this process's own memory. */
#include "trace/estimate/work_counters.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#define WINDOW_HITS 3000
#define WEIGHT 500

static volatile uint64_t static_count = 1;
static __thread volatile uint64_t thread_count = 1;

/* The process's other rising words go evenly with these windows at best by chance. */
static void assert_scaled_by(volatile uint64_t *count, bool takes_heap)
{
    __u64 threads[PACE_THREADS] = {(uintptr_t)__builtin_thread_pointer()};
    struct work_counters counters = {0};
    struct sample_weight weight = {0};
    struct pace pace = {0};

    work_counters_begin_search(&counters, getpid(), threads, takes_heap);
    *count += 123457;
    work_counters_end_search(&counters, getpid());
    for (uint64_t hits = WINDOW_HITS; hits < 3ULL * WINDOW_HITS; hits += 1237) {
        struct window_facts window = {NS_PER_S, 5 * NS_PER_MS, 5 * NS_PER_MS,
                                      1,        true,          .recorded.hits = hits};

        *count += (WEIGHT - 1) * hits;
        work_counters_read(&counters, getpid(), false);
        *count += hits;
        work_counters_read(&counters, getpid(), true);
        weight = work_counters_weigh(&counters, window.recorded, &pace, &window);
    }
    work_counters_free(&counters);
    assert_true(fabs(weight.likely - WEIGHT) < 1);
}

static void static_and_thread_local_counters_are_found(void **state)
{
    (void)state;
    assert_scaled_by(&static_count, false);
    assert_scaled_by(&thread_count, false);
}

/* The mapping lies lowest, so the search comes to it first. */
static void a_search_of_the_heap_brings_no_page_in(void **state)
{
    size_t page = (size_t)getpagesize();
    uint64_t *memory = mmap((void *)(1 << 20), 4 * page, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    unsigned char resident[4];

    (void)state;
    assert_true(memory != MAP_FAILED);
    memory[5] = 1;
    assert_scaled_by(&memory[5], true);
    assert_int_equal(mincore(memory, 4 * page, resident), 0);
    assert_memory_equal(resident, "\1\0\0\0", sizeof(resident));
    munmap(memory, 4 * page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(static_and_thread_local_counters_are_found),
        cmocka_unit_test(a_search_of_the_heap_brings_no_page_in),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
