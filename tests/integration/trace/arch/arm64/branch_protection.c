/* The kernel cannot probe a return that checks a signature, and does not know that an emulated
 * instruction ends the wait for a landing mark. */
#include "tests/support/harness.h"

#include <sys/auxv.h>

static const char program[] = TEST_TARGETS "/protected";

static void need_branch_protection(void)
{
    if (!(getauxval(AT_HWCAP) & HWCAP_PACA) || !(getauxval(AT_HWCAP2) & HWCAP2_BTI))
        test_skip("this CPU lacks pointer authentication or BTI");
}

static void calls_end_before_a_return_that_checks_a_signature(struct test *test)
{
    need_branch_protection();

    struct trace *trace = trace_start(test, WORDS(program, "requests"),
                                      WORDS("--allocator", "alloc=take", "--scope", "handle"));
    trace_finish(trace);
    assert_nothing_lost(trace);

    struct folded *live = folded_view(trace, "live", "requested");
    assert_sum(live, "_start;*;main;*;requests;handle", 20 * 21 / 2);

    const json_t *scope = json_array_get(json_object_get(trace->summary, "scopes"), 0);
    const json_t *highest =
        json_array_get(json_object_get(json_object_get(scope, "worst_calls"), "peak"), 0);
    assert_int_equal(document_number(scope, "calls"), 20);
    assert_int_equal(document_number(scope, "allocations"), 20);
    assert_true(json_is_true(json_object_get(highest, "returned")));
}

static void a_callback_of_guarded_code_survives_its_probes(struct test *test)
{
    need_branch_protection();

    struct trace *trace = trace_start(test, WORDS(program, "callbacks"),
                                      WORDS("--event", "only_called", "--scope", "returns_early"));
    trace_finish(trace);
    assert_contains(trace->output, "done");

    struct child *refused = child_wait(
        test, child_start(test, WORDS(TEST_MEMTRACE, "-o", file_path(test, "refused.db"), "--event",
                                      "called_by_pointer", "--", program, "callbacks")));
    assert_contains(refused->err, "cannot probe its first instruction");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(calls_end_before_a_return_that_checks_a_signature),
        TEST(a_callback_of_guarded_code_survives_its_probes),
    };

    return tests_run(tests, COUNT_OF(tests));
}
