/* How `diff` puts a difference. */
#include "report/diff/words.h"
#include "tests/support/scratch.h"

#define MIB (1 << 20)

static void a_vague_difference_has_no_percentage(void **state)
{
    struct profile profile = {.weight = WEIGHT_ACTUAL, .estimate = true};
    struct comparison comparison = {.inputs = {{.profile = &profile}, {.profile = &profile}}};
    /* From 1 MiB to 42 MiB, and exactly 2 MiB. */
    struct side_amounts sides = {
        .amounts = {{.blocks = 1,
                     .requested = 4LL * MIB,
                     .actual = 4LL * MIB,
                     .samples = 1,
                     .below = 3.0 * MIB,
                     .above = 38.0 * MIB},
                    {.blocks = 1, .requested = 2LL * MIB, .actual = 2LL * MIB}}};
    struct difference difference = difference_of(comparison.inputs, &sides, NULL);

    (void)state;
    assert_string_equal(words_side(&comparison, &difference, OLD).text, "1.0 MiB to 42 MiB");
    assert_string_equal(words_difference(&comparison, &difference).text,
                        "between -40 MiB and +1.0 MiB");
    sides.amounts[OLD].below = sides.amounts[OLD].above = MIB;
    difference = difference_of(comparison.inputs, &sides, NULL);
    assert_non_null(strstr(words_difference(&comparison, &difference).text, "% less"));
}

static void no_stack_can_hold_more_than_the_whole(void **state)
{
    struct profile profile = {.weight = WEIGHT_ACTUAL, .estimate = true, .total.ceiling = 9 * MIB};
    struct comparison comparison = {.inputs = {{.profile = &profile}, {.profile = &profile}}};
    struct quantity vague = {.blocks = 1,
                             .requested = 4LL * MIB,
                             .actual = 4LL * MIB,
                             .samples = 1,
                             .below = 3.0 * MIB,
                             .above = 38.0 * MIB};
    struct side_amounts sides = {.amounts = {vague, vague}};
    struct difference difference = difference_of(comparison.inputs, &sides, NULL);

    (void)state;
    assert_string_equal(words_side(&comparison, &difference, OLD).text, "1.0 MiB to 9.0 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vague_difference_has_no_percentage),
        cmocka_unit_test(no_stack_can_hold_more_than_the_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
