#include "analysis/diff/frame_match.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void assert_becomes(char *(*rename)(const char *), const char *name, const char *expected)
{
    char *result = rename(name);

    assert_string_equal(result, expected);
    free(result);
}

static void what_changes_from_run_to_run_is_dropped(void **state)
{
    (void)state;
    assert_becomes(name_without_address, "[libstdc++.so.6.0.30+0xa57b9]", "[libstdc++.so]");
    assert_becomes(name_without_address, "[server+0x10]", "[server]");
    assert_becomes(name_without_tier, "JS:*handle /srv/a.js:12:3", "JS:handle /srv/a.js");
    assert_becomes(name_without_tier, "LazyCompile:~handle /srv/a.js:9", "JS:handle /srv/a.js");
    assert_becomes(name_without_tier, "JS:^sha256", "JS:sha256");
    assert_becomes(name_without_tier, "ns::f2", "ns::f2");
}

static void names_are_alike_only_if_one_function_can_have_both(void **state)
{
    static const struct {
        const char *one, *other;
        bool alike;
    } pairs[] = {
        {"inner", "store::inner(unsigned long)", true},
        {"get<int>", "int (anonymous namespace)::get<int>(char (*)(int)) const", true},
        {"operator()", "main::{lambda(int)#1}::operator()(int) const", true},
        {"A::run(int)", "A::run(long) const", true},
        {"A::run(int)", "B::run(int)", false},
        {"inner", "store::winner()", false},
        {"main.(*T).get", "main.(*T).put", false},
        {"<A as B>::drop", "<C as B>::drop", false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (names_are_alike(pairs[i].one, pairs[i].other) != pairs[i].alike)
            fail_msg("%s and %s", pairs[i].one, pairs[i].other);
}

static char *random_name(uint64_t *seed)
{
    static const char alphabet[] = "()<>:[]+* aJS1";
    char name[10] = "";

    for (size_t i = 0, length = random_next(seed) % sizeof(name); i < length; i++)
        name[i] = alphabet[random_next(seed) % strlen(alphabet)];
    return text_copy(name);
}

static void matching_is_reflexive_and_symmetric_for_any_text(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 50000; round++) {
        char *one = random_name(&seed), *other = random_name(&seed);
        char *shorter = name_without_address(one);

        assert_true(names_are_alike(one, one));
        assert_int_equal(names_are_alike(one, other), names_are_alike(other, one));
        assert_true(strlen(shorter) <= strlen(one));
        free(shorter);
        free(one);
        free(other);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_changes_from_run_to_run_is_dropped),
        cmocka_unit_test(names_are_alike_only_if_one_function_can_have_both),
        cmocka_unit_test(matching_is_reflexive_and_symmetric_for_any_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
