/* The target's calls of mallctl take exact snapshots, leave marks and can steer the recording. */
#include "tests/support/snapshots.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define BOTH_WAYS (JEMALLOC_ATTACHED | JEMALLOC_LAUNCHED)

static struct trace *start(struct test *test, const char *const *scenarios,
                           const char *const *options)
{
    return trace_start(test, test_join(test, WORDS(target_path(test, "controls")), scenarios),
                       options);
}

static int64_t live_of(const json_t *snapshots, size_t index)
{
    return document_number(json_array_get(snapshots, index), "live_requested");
}

static void five_hundred_dumps_are_exactly_10000_bytes_apart(struct test *test)
{
    struct trace *trace = start(test, WORDS("steady"), NULL);

    trace_finish(trace);
    assert_nothing_lost(trace);

    const json_t *snapshots = listed(trace, "snapshots", 500);
    /* A launched program has allocated before main. */
    int64_t before = test->launched ? live_of(snapshots, 0) - 10000 : 0;

    for (int number = 1; number <= 500; number++)
        assert_snapshot(snapshots, number, "dump", 0, before + 10000 * number);
    assert_sum(live_at(trace, 1), "*;steady;*keep", 10000);
    assert_sum(live_at(trace, 321), "*;steady;*keep", 3210000);
}

/* Lets the target run on to its next wait while nothing is drained. */
static void run_undrained(struct trace *trace)
{
    target_await(trace->target);
    trace_await_intervals(trace, 2);
    assert_int_equal(kill(trace->memtrace->pid, SIGSTOP), 0);
    assert_int_equal(waitid(P_PID, trace->memtrace->pid, &(siginfo_t){0}, WSTOPPED), 0);
    target_resume(trace->target);
    target_await(trace->target);
    assert_int_equal(kill(trace->memtrace->pid, SIGCONT), 0);
    target_resume(trace->target);
    trace_finish(trace);
}

static void dumps_past_the_capacity_are_merged_and_shown(struct test *test)
{
    struct trace *trace = start(test, WORDS("burst"), WORDS("-i", "100ms"));
    size_t exact = 0;

    run_undrained(trace);

    const json_t *snapshots = listed(trace, "snapshots", 2500);

    while (exact < 2500 && !flag_in(json_array_get(snapshots, exact), "merged")) {
        exact++;
        assert_snapshot(snapshots, exact, "dump", 0, 10000 * (int64_t)exact);
    }
    assert_in_range(exact, 2040, 2050);
    for (size_t i = exact; i < 2500; i++) {
        assert_true(flag_in(json_array_get(snapshots, i), "merged"));
        assert_in_range(live_of(snapshots, i), 10000 * (i + 1), 25000000);
    }
    assert_int_equal(trace_total(trace, "live_requested"), 25000000);
    assert_contains(command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording)),
                    test_format(test, "%zu merged", 2500 - exact));
}

static void a_burst_of_8_threads_and_2500_stacks_ends_with_the_exact_heap(struct test *test)
{
    struct trace *trace = start(test, WORDS("crowd"), WORDS("-q", "-i", "200ms"));
    size_t stacks = 0, merged = 0;

    run_undrained(trace);

    const json_t *snapshots = listed(trace, "snapshots", 8 * (250 + 300));
    struct folded *live = folded_view(trace, "live", "requested");

    for (size_t i = 0; i < json_array_size(snapshots); i++)
        merged += flag_in(json_array_get(snapshots, i), "merged");
    assert_true(merged > 0);
    array_each (line, &live->lines) {
        if (!text_matches(line->stack, "*;replace_blocks;*;keep"))
            continue;
        assert_int_equal(line->value, 8 * 100);
        stacks++;
    }
    assert_int_equal(stacks, 2500);
}

static void a_file_name_is_only_a_label_and_a_signal_takes_a_snapshot(struct test *test)
{
    const char *path = file_path(test, "heap.1");

    test_setenv(test, "DUMP_FILE", path);

    struct trace *trace = start(test, WORDS("labelled"), WORDS("-i", "100ms"));

    target_await(trace->target);
    assert_int_equal(kill(trace->memtrace->pid, SIGUSR1), 0);
    child_await(trace->memtrace, trace->json_path, "\"asked\"", 1);
    target_resume(trace->target);
    trace_finish(trace);

    const json_t *snapshots = listed(trace, "snapshots", 4);

    assert_snapshot(snapshots, 1, "dump", 0, 1);
    assert_snapshot(snapshots, 2, "dump", 0, 21);
    assert_snapshot(snapshots, 3, "dump", 0, 321);
    assert_snapshot(snapshots, 4, "asked", 0, 321);
    assert_string_equal(text_in(json_array_get(snapshots, 0), "label"), path);
    assert_string_equal(text_in(json_array_get(snapshots, 1), "label"), "by-mib");
    assert_int_equal(access(path, F_OK), -1);
    assert_contains(trace->reports, "</script>\\x1b[2J\\xff");
}

static void outside_exact_mode_a_snapshot_is_an_estimate(struct test *test)
{
    static const char *const modes[] = {"sampled", "windowed"};

    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        test->heap = modes[i];

        struct trace *trace = start(test, WORDS("labelled"), NULL);

        target_resume(trace->target);
        trace_finish(trace);
        assert_true(flag_in(json_array_get(listed(trace, "snapshots", 3), 0), "estimate"));
        assert_string_equal(document_modes(test, trace->summary), modes[i]);
    }
}

static void settings_become_marks_and_polling_does_not(struct test *test)
{
    static const struct {
        const char *name;
        bool has_result;
        int result;
    } calls[] = {{"arena.4096.purge", true, 0},
                 {"arena.0.dirty_decay_ms", MIB_CALLS_HAVE_RESULTS, 0},
                 {"no.such.name", true, ENOENT}};
    struct trace *trace = start(test, WORDS("poll_statistics", "tune"), NULL);

    trace_finish(trace);
    assert_nothing_lost(trace);
    listed(trace, "snapshots", 0);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const json_t *mark = json_array_get(listed(trace, "marks", COUNT_OF(calls)), i);

        assert_string_equal(text_in(mark, "label"), calls[i].name);
        if (calls[i].has_result)
            assert_int_equal(document_number(mark, "result"), calls[i].result);
        else
            assert_true(json_is_null(json_object_get(mark, "result")));
        assert_true(has_frame(mark, "tune"));
    }
}

static void pausing_and_resetting_are_obeyed_only_on_request(struct test *test)
{
    struct trace *trace = start(test, WORDS("steer"), NULL);

    trace_finish(trace);
    assert_sum(folded_view(trace, "live", "requested"), "*;steer;keep", 654020);

    trace = start(test, WORDS("steer"), WORDS("--obey-mallctl"));
    trace_finish(trace);
    assert_nothing_lost(trace);
    assert_sum(folded_view(trace, "live", "requested"), "*", 604000);
    assert_sum(folded_view(trace, "alloc", "requested"), "*", 604300);

    const json_t *marks = listed(trace, "marks", 3);

    assert_string_equal(text_in(json_array_get(marks, 0), "kind"), "reset");
    assert_string_equal(text_in(json_array_get(marks, 1), "kind"), "pause");
    assert_string_equal(text_in(json_array_get(marks, 2), "kind"), "resume");
}

static void a_program_that_starts_inactive_is_recorded_from_its_activation(struct test *test)
{
    test_setenv(test, "MALLOC_CONF", "prof_active:false");

    struct trace *trace = start(test, WORDS("activate"), WORDS("--obey-mallctl"));

    trace_finish(trace);
    assert_sum(folded_view(trace, "alloc", "requested"), "*", 20);

    const json_t *marks = listed(trace, "marks", 2);

    assert_string_equal(text_in(json_array_get(marks, 0), "kind"), "resume");
    assert_string_equal(text_in(json_array_get(marks, 1), "label"), "prof.active");
}

static void a_realloc_across_a_reset_leaves_nothing_behind(struct test *test)
{
    struct trace *trace = start(test, WORDS("reset_amid_reallocs"), WORDS("--obey-mallctl"));

    trace_finish(trace);
    assert_nothing_lost(trace);
    assert_int_equal(trace_total(trace, "live_actual"), 0);
}

static void polling_flat_out_costs_the_watch_and_not_the_exact_figures(struct test *test)
{
    test->heap = NULL;

    struct trace *trace = start(test, WORDS("poll_flat_out"), NULL);

    trace_finish(trace);
    assert_true(document_number(trace->summary, "losses.mallctl") > 0);
    assert_string_equal(document_modes(test, trace->summary), "exact");
    assert_sum(folded_view(trace, "live", "requested"), "*", 300);
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST_IN(BOTH_WAYS, five_hundred_dumps_are_exactly_10000_bytes_apart),
        TEST_IN(JEMALLOC_ATTACHED, dumps_past_the_capacity_are_merged_and_shown),
        TEST_IN(JEMALLOC_ATTACHED, a_burst_of_8_threads_and_2500_stacks_ends_with_the_exact_heap),
        TEST_IN(JEMALLOC_ATTACHED, a_file_name_is_only_a_label_and_a_signal_takes_a_snapshot),
        TEST_IN(JEMALLOC_ATTACHED, outside_exact_mode_a_snapshot_is_an_estimate),
        TEST_IN(JEMALLOC_ATTACHED, settings_become_marks_and_polling_does_not),
        TEST_IN(JEMALLOC_ATTACHED, pausing_and_resetting_are_obeyed_only_on_request),
        TEST_IN(JEMALLOC_LAUNCHED, a_program_that_starts_inactive_is_recorded_from_its_activation),
        TEST_IN(JEMALLOC_ATTACHED, a_realloc_across_a_reset_leaves_nothing_behind),
        TEST_IN(JEMALLOC_ATTACHED, polling_flat_out_costs_the_watch_and_not_the_exact_figures),
    };

    return tests_run(rows, COUNT_OF(rows));
}
