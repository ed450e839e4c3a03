/* A process that hooks functions while they are probed finds its own bytes in them.
 *
 * No other tracer may run meanwhile. For a moment after any tracepoint of the machine is detached,
 * an attach waits for a grace period, so the guard's would outlast the hold. */
#include "tests/support/hazards.h"

#include <signal.h>
#include <string.h>

static void code_that_is_patched_meanwhile_is_not_probed_again(struct test *test)
{
    struct trace *trace =
        modal_start(test, hazards(test, WORDS("hook", "use_hook")), WORDS(QUICKLY));

    await_message(trace, "has patched its code");
    target_resume(trace->target);
    trace_finish(trace);
    assert_unprobed(trace, "has made its code writable");
}

static void trace_beside_ucx(struct trace *trace)
{
    await_message(trace, "has patched its code");
    trace_pass_site(trace, "after");
    trace_finish(trace);
    assert_contains(trace->memtrace->err, "calls of mmap and sbrk between windows are not seen");
    assert_string_equal(trace->target->err, "");
}

static void ucx_that_was_loaded_before_costs_only_the_growth_probes(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "mapping-searches");
    trace_beside_ucx(
        attach_after(test, WORDS("load_ucx", "pause_here", "keep_growing"), windowed_mode.options));
}

static void ucx_that_is_loaded_meanwhile_costs_only_the_growth_probes(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "mapping-searches");
    trace_beside_ucx(
        modal_start(test, hazards(test, WORDS("load_ucx", "keep_growing")), windowed_mode.options));
}

static void ucx_costs_nothing_where_the_kernel_shows_the_growth(struct test *test)
{
    struct trace *trace =
        attach_after(test, WORDS("load_ucx", "pause_here", "keep_growing"), windowed_mode.options);

    trace_pass_site(trace, "after");
    trace_finish(trace);
    assert_null(strstr(trace->memtrace->err, "not seen"));
    assert_string_equal(trace->target->err, "");
}

static void code_that_becomes_writable_has_its_own_bytes_by_then(struct test *test)
{
    struct trace *trace = modal_start(test, hazards(test, WORDS("make_writable")), WORDS(QUICKLY));

    trace_finish(trace);
    assert_unprobed(trace, "has made its code writable");
}

/* The thread waits for the stopped guard as long as it may, which uses up the budget. */
static void writable_code_is_told_of_although_the_wait_ends_exact_tracing(struct test *test)
{
    struct child *target = child_start(test, hazards(test, WORDS("unprotect", "pause_here")));

    target_await(target);

    struct trace *trace = modal_attach(test, target, WORDS("--cpu", "off", "--scan", "off"));
    pid_t guard = trace_guard(trace);
    assert_int_equal(kill(guard, SIGSTOP), 0);
    target_resume(target);
    target_await(target);
    assert_int_equal(kill(guard, SIGCONT), 0);
    target_resume(target);
    trace_finish(trace);
    assert_unprobed(trace, "has made its code writable");
}

static void a_copy_is_survived_while_another_thread_holds_the_address_space(struct test *test)
{
    test_setenv(test, "MEMTRACE_WITHOUT", "vma-lookups");
    assert_each_copy_is_survived(test);
    code_that_becomes_writable_has_its_own_bytes_by_then(test);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(code_that_is_patched_meanwhile_is_not_probed_again),
        TEST(ucx_that_was_loaded_before_costs_only_the_growth_probes),
        TEST(ucx_that_is_loaded_meanwhile_costs_only_the_growth_probes),
        TEST(ucx_costs_nothing_where_the_kernel_shows_the_growth),
        TEST_IN(ATTACHED, code_that_becomes_writable_has_its_own_bytes_by_then),
        TEST(writable_code_is_told_of_although_the_wait_ends_exact_tracing),
        TEST_IN(GLIBC_ATTACHED, a_copy_is_survived_while_another_thread_holds_the_address_space),
    };

    return tests_run(tests, COUNT_OF(tests));
}
