/* The stacks that scans give to blocks whose frees go unseen, on tests/targets/witnessed.c. */
#include "tests/support/modes.h"

#include <signal.h>
#include <string.h>

/* A busy machine has no CPU to spare, so the budget must pay. */
#define QUICKLY "--budget", "50%", "-i", "100ms"
#define POOL "--allocator", "alloc=pool_get", "--allocator", "free=pool_put"
/* These are the target's. */
#define QUEUED 100
#define QUIET_ENTRIES 200

static struct trace *start(struct test *test, const char *way, const char *const *options,
                           struct child **target)
{
    *target = child_start(test, WORDS(target_path(test, "witnessed"), way));
    target_await(*target);
    test->heap = NULL;

    struct trace *trace = trace_attach(test, *target, test_join(test, WORDS(QUICKLY), options));
    target_resume(*target);
    trace_await_rows(trace, "SELECT count(*) >= 1 FROM scan WHERE depth = 2");
    return trace;
}

static void await_blocks(struct trace *trace, const char *view, const char *pattern, int64_t count)
{
    for (uint64_t deadline = 0; folded_sum(folded_view(trace, view, "count"), pattern) < count;
         trace_await_intervals(trace, 2))
        test_wait(&deadline, "a scan with those witnesses");
}

static void entries_that_keep_being_written_have_their_stack(struct test *test)
{
    struct child *target;
    struct trace *trace = start(test, "written", WORDS("--heap", "windowed"), &target);

    await_blocks(trace, "heap", "_start;*;add_entry;*", 3 * QUEUED);
    trace_stop(trace, SIGINT);
    /* Nearly every address that the queue has had is an entry's by now. */
    assert_in_range(folded_sum(folded_view(trace, "heap", "count"), "*;pass_through_queue;*"), 0,
                    QUEUED + 1);
}

static void a_pools_slabs_go_to_the_stack_that_keeps_its_blocks(struct test *test)
{
    struct child *target;
    struct trace *trace = start(test, "pool", WORDS("--heap", "windowed", POOL), &target);

    await_blocks(trace, "heap", "[inferred];*;keep_from_pool;*", 3);
    trace_stop(trace, SIGINT);
    assert_sum(folded_view(trace, "heap", "count"), "*;borrow_from_pool;*", 0);
}

static void so_does_the_growth_of_a_pool_that_maps_its_slabs(struct test *test)
{
    test_is_long();

    struct child *target;
    struct trace *trace = start(test, "mapped-pool", WORDS("--heap", "windowed", POOL), &target);

    trace_await_rows(trace, "SELECT count(*) >= 8 FROM scan WHERE depth = 2");
    await_blocks(trace, "leaks", "*;keep_from_pool*", 1);
    trace_stop(trace, SIGINT);
    assert_sum(folded_view(trace, "leaks", "count"), "*;borrow_from_pool*", 0);
}

static int64_t witnesses_of(const struct trace *trace, const char *site)
{
    const json_t *first =
        json_array_get(json_object_get(trace_report(trace, "leaks"), "stacks"), 0);

    return first && !strcmp(stack_site(first), site) ? (int64_t)document_number(first, "samples")
                                                     : 0;
}

/* Windows that are not aimed would need minutes for so many. */
static void
aimed_windows_find_one_call_in_half_a_million_and_leave_it_out_of_rates(struct test *test)
{
    test_is_long();

    struct child *target;
    struct trace *trace = start(test, "rare", WORDS("--heap", "windowed"), &target);

    for (uint64_t deadline = 0; witnesses_of(trace, "lose_rarely") < 16;
         trace_await_intervals(trace, 2))
        test_wait(&deadline, "a suspect with those witnesses");
    trace_stop(trace, SIGINT);

    const json_t *stacks = json_object_get(trace_report(trace, "alloc"), "stacks");
    assert_string_equal(stack_site(json_array_get(stacks, 0)), "churn");
    if (json_array_size(stacks) > 1)
        assert_true(document_number(json_array_get(stacks, 1), "samples") < 8);
}

static void exactly_traced_blocks_keep_their_stack_in_windows(struct test *test)
{
    test_is_long();

    struct child *target;
    struct trace *trace = start(test, "turning", NULL, &target);

    await_blocks(trace, "heap", "_start;*;add_entry;*", QUIET_ENTRIES);
    target_resume(target);
    trace_await_rows(trace, "SELECT count(*) >= 2 FROM scan WHERE depth = 2 AND epoch > "
                            "(SELECT min(epoch) FROM process_epoch WHERE mode = 'windowed')");
    trace_stop(trace, SIGINT);
    assert_sum(folded_view(trace, "heap", "count"), "_start;*;add_entry;*", QUIET_ENTRIES);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(JEMALLOC_ATTACHED, entries_that_keep_being_written_have_their_stack),
        TEST(a_pools_slabs_go_to_the_stack_that_keeps_its_blocks),
        TEST(so_does_the_growth_of_a_pool_that_maps_its_slabs),
        TEST(aimed_windows_find_one_call_in_half_a_million_and_leave_it_out_of_rates),
        TEST(exactly_traced_blocks_keep_their_stack_in_windows),
    };

    return tests_run(tests, COUNT_OF(tests));
}
