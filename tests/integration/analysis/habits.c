/* Leaks, and things that are none, that a simple rule would misjudge. */
#include "tests/support/verdicts.h"

#include <signal.h>
#include <string.h>

#define OPTIONS "-i", "500ms", "--budget", "10%"
#define PROCESSES 3

static struct child *start(struct test *test, const char *scenario)
{
    struct child *target = child_start(test, WORDS(target_path(test, "habits"), scenario));

    target_await(target);
    target_resume(target);
    return target;
}

static size_t suspects_at(const struct trace *trace, const char *site)
{
    const json_t *suspects = trace_latest_suspects(trace);
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(suspects); i++)
        count += !strcmp(stack_site(json_array_get(suspects, i)), site);
    return count;
}

/* Waits for the cause, and for `count` suspects, which must all be at `site`. */
static void expect_suspects(struct trace *trace, const char *cause, size_t count, const char *site)
{
    struct verdict verdict = {
        .name = site, .cause = cause, .culprits = WORDS(site), .trace = trace};

    verdicts_await(&verdict, 1);
    for (uint64_t deadline = 0; suspects_at(trace, site) < count; test_wait(&deadline, site))
        trace_await_intervals(trace, 1);
    verdicts_confirm(&verdict, 1);
    assert_int_equal(suspects_at(trace, site), count);
    assert_contains(diagnosis_text(verdict.report, "summary"), site);
}

static void windows_find_a_leak_at_a_site_that_also_frees_late_in_each_process(struct test *test)
{
    const char *pids = test_format(test, "%d", start(test, "forgetful")->pid);

    for (int i = 1; i < PROCESSES; i++)
        pids = test_format(test, "%s,%d", pids, start(test, "forgetful")->pid);
    test->heap = "windowed";
    expect_suspects(trace_many(test, WORDS("-p", pids, "-i", "300ms", "--budget", "50%")), "lost",
                    PROCESSES, "session");
}

static void a_buffer_that_is_only_appended_to_is_a_suspect(struct test *test)
{
    expect_suspects(trace_attach(test, start(test, "appending"), WORDS("-i", "300ms")), "retained",
                    1, "appending");
}

static int64_t live_batch_items(const struct trace *trace)
{
    return folded_sum(folded_view(trace, "live", "count"), "*;batch_item");
}

static void blocks_freed_just_after_auto_has_left_exact_do_not_stay_live(struct test *test)
{
    test->heap = "auto";
    struct trace *trace =
        trace_start(test, WORDS(target_path(test, "habits"), "batch"), WORDS(OPTIONS));

    target_await(trace->target);
    trace_await_intervals(trace, 2);
    assert_true(live_batch_items(trace) > 1000);
    target_resume(trace->target);
    child_await(trace->target, trace->target->out_path, "freed\n", 1);
    for (uint64_t deadline = 0; live_batch_items(trace) > 20; test_wait(&deadline, "the checks"))
        trace_await_intervals(trace, 1);
    /* A survivor is listed only after its first check. */
    trace_await_intervals(trace, 4);
    assert_in_range(live_batch_items(trace), 0, 20);
    trace_stop(trace, SIGINT);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(windows_find_a_leak_at_a_site_that_also_frees_late_in_each_process),
        TEST(a_buffer_that_is_only_appended_to_is_a_suspect),
        TEST(blocks_freed_just_after_auto_has_left_exact_do_not_stay_live),
    };

    return tests_run(tests, COUNT_OF(tests));
}
