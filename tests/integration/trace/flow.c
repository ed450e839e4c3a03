/* Threads that end early or often, coroutines, and calls that never return. */
#include "tests/support/modes.h"

static struct trace *trace_flow(struct test *test, const struct mode *mode, const char *scenario,
                                const char *site)
{
    struct trace *trace =
        modal_start(test, WORDS(target_path(test, "flow"), scenario), mode->options);

    trace_pass_site(trace, site);
    trace_finish(trace);
    return trace;
}

static void assert_orphan_traced(struct trace *trace, const struct mode *mode)
{
    target_resume(trace->target);
    trace_pass_site(trace, "warming_up");
    trace_pass_site(trace, "in_orphan");
    trace_finish(trace);
    assert_traced(trace, mode, "*;orphan;repeat;in_orphan");
    assert_at_most_late(trace);
}

MODAL(the_main_thread_exits_before_the_attach)
{
    struct child *target = child_start(test, WORDS(target_path(test, "flow"), "main_exits"));

    target_resume(target);
    target_await(target);
    assert_orphan_traced(modal_attach(test, target, mode->options), mode);
}

MODAL(the_main_thread_exits_after_the_attach)
{
    assert_orphan_traced(
        modal_start(test, WORDS(target_path(test, "flow"), "main_exits"), mode->options), mode);
}

static void an_exit_of_all_threads_at_once_loses_nothing(struct test *test)
{
    struct trace *trace =
        modal_start(test, WORDS(target_path(test, "flow"), "all_exit"), exact_mode.options);

    target_resume(trace->target);
    trace_finish(trace);
    assert_nothing_lost(trace);
}

MODAL(thousands_of_short_threads_are_counted)
{
    struct trace *trace = trace_flow(test, mode, "short_threads", "in_short_thread");

    assert_traced(trace, mode, "*;short_thread;in_short_thread");
    assert_nothing_lost(trace);
}

MODAL(a_coroutine_has_a_whole_stack)
{
    struct trace *trace = trace_flow(test, mode, "coroutines", "in_coroutine");

    assert_traced(trace, mode, "*coroutine;in_coroutine");
    assert_nothing_lost(trace);
}

MODAL(calls_count_after_a_jump_out_of_the_allocator)
{
    assert_traced(trace_flow(test, mode, "jumps", "after_jump"), mode,
                  "*;main;*;jump_once;after_jump");
}

static void what_a_jump_leaves_on_the_stack_hides_no_call(struct test *test)
{
    assert_traced(trace_flow(test, &exact_mode, "jumps_leaving_remains", "after_jump"), &exact_mode,
                  "*;main;*;over_the_remains;after_jump");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_MODES(GLIBC_ATTACHED, the_main_thread_exits_before_the_attach),
        TEST_MODES(EITHER_WAY, the_main_thread_exits_after_the_attach),
        TEST(an_exit_of_all_threads_at_once_loses_nothing),
        TEST_MODES(GLIBC_ATTACHED, thousands_of_short_threads_are_counted),
        TEST_MODES(GLIBC_ATTACHED, a_coroutine_has_a_whole_stack),
        TEST_MODES(GLIBC_ATTACHED | ALL_FALLBACKS, calls_count_after_a_jump_out_of_the_allocator),
        TEST(what_a_jump_leaves_on_the_stack_hides_no_call),
    };

    return tests_run(tests, COUNT_OF(tests));
}
