/* Where the calls of real allocators, and of their wrappers, are seen to end. */
#include "tests/support/probe_fixture.h"

static void the_fast_paths_of_real_allocators_are_not_single_stepped(void **state)
{
    static const char *const allocators[] = {REAL_ALLOCATORS};
    struct fixture *fixture = *state;

    for (size_t i = 0; i < COUNT_OF(allocators); i++) {
        unsigned hot_ends = 0;

        PLAN(fixture, allocators[i]);
        array_each (site, &fixture->plans.list.items->sites) {
            bool is_entry = site->cookie.role != ROLE_RETURN;

            hot_ends += site->hot && !is_entry;
            if (site->hot && site->cookie.flags & PROBE_SINGLE_STEPPED)
                fail_msg("%s: a hot site of %s is stepped", allocators[i], site->function);
            if (is_entry && site->cookie.flags & PROBE_MAY_ESCAPE)
                fail_msg("%s: %s may escape", allocators[i], site->function);
        }
        assert_true(hot_ends > 0);
    }
}

static void a_wrapper_ends_in_the_function_that_it_jumps_to(void **state)
{
    struct fixture *fixture = *state;

    build(fixture, "c", "-O2 -fno-builtin -fPIC -shared",
          "void *(*next)(unsigned long, unsigned long), *__libc_malloc(unsigned long);\n"
          "void *malloc(unsigned long size) { return __libc_malloc(size + 1); }\n"
          "void *calloc(unsigned long count, unsigned long size) { return next(count, size); }\n");
    PLAN(fixture, fixture->built, GLIBC);
    assert_true(ends_in(fixture, GLIBC, "malloc") > 0);
    assert_true(ends_in(fixture, GLIBC, "calloc") > 0);
    assert_false(entry_site(fixture->plans.list.items, "malloc")->cookie.flags & PROBE_MAY_ESCAPE);
    assert_true(entry_site(fixture->plans.list.items, "calloc")->cookie.flags & PROBE_MAY_ESCAPE);
    assert_int_equal(fixture->plans.gaps.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_fast_paths_of_real_allocators_are_not_single_stepped),
        FIXTURE_TEST(a_wrapper_ends_in_the_function_that_it_jumps_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
