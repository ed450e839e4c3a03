/* Stacks are whole without frame pointers, or say that they are not. */
#include "tests/support/harness.h"

/* Checks a scenario of tests/targets/shapes.c against its ledger, and gives its counts. */
static struct folded *counts_of(struct test *test, const char *scenario)
{
    struct trace *trace = trace_scenario(test, "shapes", scenario);
    struct folded *counts = folded_view(trace, "alloc", "count");

    assert_sum(counts, "[truncated]*", 0);
    assert_sum(counts, "_start;*;main;play;*", ledger_total(trace, "alloc", "count"));
    return counts;
}

static void a_stack_of_300_frames_has_each_of_them(struct test *test)
{
    const char *stack =
        folded_stack(counts_of(test, "deep"), "_start;*;play;deep;descend;*;descend;at_the_bottom");

    assert_int_equal(text_occurrences(stack, ";descend"), 300);
}

static void realigned_and_large_frames_are_crossed(struct test *test)
{
    struct folded *counts = counts_of(test, "odd_frames");

    assert_sum(counts, "*;odd_frames;realigned;large", 1);
    assert_sum(counts, "*;odd_frames;realigned;large;at_the_bottom", 1);
}

static void a_signal_handler_leads_back_to_what_it_interrupted(struct test *test)
{
    assert_sum(counts_of(test, "signal_on_own_stack"), "*;signal_on_own_stack;*;on_signal", 1);
}

static void a_handler_on_its_own_stack_leads_back_too(struct test *test)
{
    assert_sum(counts_of(test, "signal_on_other_stack"), "*;signal_on_other_stack;*;on_signal", 1);
}

static void assert_every_step_whole(struct test *test, const char *scenario, const char *caller)
{
    struct trace *trace = trace_scenario(test, "shapes", scenario);
    struct folded *counts = folded_view(trace, "alloc", "count");
    int64_t steps = text_number(trace->output, "-steps");

    assert_sum(counts, test_format(test, "_start;*;play;%s;step_through;*;on_step", scenario),
               steps);
    /* All but a few instructions lie beneath the caller, whose frame must not be skipped. */
    assert_in_range(folded_sum(counts, test_format(test, "*;step_through;%s;*", caller)),
                    steps - 10, steps);
}

static void every_instruction_of_a_lazy_call_through_the_plt_unwinds(struct test *test)
{
    assert_every_step_whole(test, "stepped_plt", "call_unbound");
}

static void every_instruction_of_the_vdso_unwinds(struct test *test)
{
    assert_every_step_whole(test, "stepped_vdso", "read_clock");
}

static void assert_cut(struct test *test, const char *scenario, const char *pattern,
                       const char *reason)
{
    struct trace *trace = trace_scenario(test, "shapes", scenario);

    assert_sum(folded_view(trace, "live", "requested"), pattern, 200);
    assert_int_equal(trace_total(trace, "allocations"), 1);
    assert_int_equal(trace_total(trace, "whole_stack_allocations"), 0);
    assert_contains(command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording)), reason);
}

static void a_stack_that_is_too_deep_says_so(struct test *test)
{
    assert_cut(test, "too_deep", "[truncated];descend;*;descend;beyond_reach", "deeper than");
}

static void a_stack_through_code_with_no_unwind_data_says_so(struct test *test)
{
    assert_cut(test, "no_unwind_data", "[truncated];undescribed;beyond_reach", "no unwind data");
}

static void allocations_before_main_have_whole_stacks(struct test *test)
{
    struct trace *trace = trace_scenario(test, "startup", NULL);
    struct folded *live = folded_view(trace, "live", "requested");

    assert_ledger(trace);
    assert_sum(live, "*;before_libraries", 1001);
    assert_sum(live, "*;before_main", 1002);
    assert_sum(live, "*;early_constructor", 1003);
    assert_sum(live, "[truncated]*", 0);
}

static void allocations_straight_after_dlopen_have_whole_stacks(struct test *test)
{
    struct folded *live = folded_view(trace_scenario(test, "startup", "load"), "live", "requested");

    assert_sum(live, "_start;*;load;use_library;*;plugin_constructor", 2001);
    assert_sum(live, "_start;*;load;use_library;plugin_entry;plugin_work", 2002);
    assert_sum(live, "[truncated]*", 0);
}

static void a_new_library_on_a_signal_stack_leads_back_to_the_root(struct test *test)
{
    struct trace *trace = trace_start(test, WORDS(target_path(test, "startup"), "load_in_handlers"),
                                      WORDS("-i", "100ms"));

    /* What a new thread of an attached process maps is found in /proc, while that lasts. */
    target_await(trace->target);
    trace_await_intervals(trace, 2);
    target_resume(trace->target);
    trace_finish(trace);

    struct folded *live = folded_view(trace, "live", "requested");
    assert_sum(live, "_start;*;load_on_signal_stack;*;on_signal;*;plugin_work", 2002);
    assert_sum(live, "*;start_thread;load_on_signal_stack;*;on_signal;*;successor_work", 2003);
    assert_sum(live, "[truncated]*", 0);
}

static void a_library_in_the_place_of_another_has_its_own_rules_and_names(struct test *test)
{
    struct trace *trace =
        trace_start(test, WORDS(target_path(test, "startup"), "replace"), WORDS("-i", "100ms"));

    for (int library = 0; library < 2; library++) {
        target_await(trace->target);
        trace_await_intervals(trace, 2);
        target_resume(trace->target);
    }
    trace_finish(trace);
    struct folded *live = folded_view(trace, "live", "requested");
    assert_sum(live, "_start;*;replace;use_library;plugin_entry;plugin_work", 2002);
    assert_sum(live, "_start;*;replace;use_library;plugin_entry;successor_work", 2003);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(EITHER_WAY, a_stack_of_300_frames_has_each_of_them),
        TEST_IN(EITHER_WAY, realigned_and_large_frames_are_crossed),
        TEST(a_signal_handler_leads_back_to_what_it_interrupted),
        TEST_IN(EITHER_WAY, a_handler_on_its_own_stack_leads_back_too),
        TEST(every_instruction_of_a_lazy_call_through_the_plt_unwinds),
        TEST_IN(EITHER_WAY, every_instruction_of_the_vdso_unwinds),
        TEST(a_stack_that_is_too_deep_says_so),
        TEST(a_stack_through_code_with_no_unwind_data_says_so),
        TEST_IN(LAUNCHED, allocations_before_main_have_whole_stacks),
        TEST_IN(EITHER_WAY, allocations_straight_after_dlopen_have_whole_stacks),
        TEST_IN(EITHER_WAY, a_new_library_on_a_signal_stack_leads_back_to_the_root),
        TEST(a_library_in_the_place_of_another_has_its_own_rules_and_names),
    };

    return tests_run(tests, COUNT_OF(tests));
}
