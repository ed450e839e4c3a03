/* The birth cohorts by which frees are counted. */
#include "model/epoch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void a_cohort_holds_the_birth_and_spans_an_eighth_of_the_age(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 200000; round++) {
        uint32_t born = (uint32_t)(random_next(&seed) >> 34 >> round % 30);
        uint32_t age = (uint32_t)(random_next(&seed) >> 34 >> round % 31);
        uint32_t cohort = cohort_of(born, born + age);
        uint32_t first = cohort_first(cohort), length = cohort_length(cohort), expected = 1;

        while (expected * 2 <= age / 8)
            expected *= 2;
        assert_int_equal(length, expected);
        assert_int_equal(first, born / length * length);

        /* Cohorts only merge as they age, so counts of different epochs can be subtracted. */
        uint32_t later = cohort_of(born, born + age + (uint32_t)random_next(&seed) % 1000);
        assert_true(cohort_first(later) <= first);
        assert_true(cohort_first(later) + cohort_length(later) >= first + length);
    }
}

static void a_birth_after_the_epoch_is_a_cohort_of_its_own(void **state)
{
    (void)state;
    assert_int_equal(cohort_first(cohort_of(101, 100)), 101);
    assert_int_equal(cohort_length(cohort_of(101, 100)), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cohort_holds_the_birth_and_spans_an_eighth_of_the_age),
        cmocka_unit_test(a_birth_after_the_epoch_is_a_cohort_of_its_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
