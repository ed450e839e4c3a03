/* A kernel that emulates a probed call instruction may leave the shadow stack behind. */
#include "tests/support/hazards.h"

/* No machine that runs these has shadow stacks, so this only asks glibc for one. */
static void a_call_instruction_is_not_probed_under_a_shadow_stack(struct test *test)
{
    test_setenv(test, "GLIBC_TUNABLES", "glibc.cpu.hwcaps=SHSTK");

    struct trace *trace = trace_start(test, hazards(test, WORDS("starts_with_call")),
                                      WORDS("--event", "starts_with_call"));
    trace_finish(trace);
    assert_unprobed(trace, "has a shadow stack");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(GLIBC_LAUNCHED, a_call_instruction_is_not_probed_under_a_shadow_stack),
    };

    return tests_run(tests, COUNT_OF(tests));
}
