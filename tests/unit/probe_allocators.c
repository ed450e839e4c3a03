/* Which functions get probes, in the system's allocators and in programs linked with them. */
#include "probe_fixture.h"

#define LIBSTDCXX LIBRARIES "libstdc++.so.6"
#define USES_MALLOC \
    "#include <stdlib.h>\nint main(int n, char **v) { return (long)malloc + !malloc(n); }\n"

static const struct probe_plan *expect_plan(const struct fixture *fixture, size_t index,
                                            const char *allocator, const char *path)
{
    assert_true(index < fixture->plans.list.count);
    const struct probe_plan *plan = &fixture->plans.list.items[index];
    assert_string_equal(plan->allocator, allocator);
    assert_string_equal(object_name(plan->object), path);
    return plan;
}

static void glibc_needs_probes_only_on_its_own_functions(void **state)
{
    static const char *const names[] = {"malloc", "free",    "calloc",        "realloc",
                                        "valloc", "pvalloc", "aligned_alloc", "posix_memalign"};
    struct fixture *fixture = *state;
    PLAN(fixture, LIBSTDCXX, GLIBC);
    assert_int_equal(fixture->plans.list.count, 1);
    const struct probe_plan *plan = expect_plan(fixture, 0, "glibc", GLIBC);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct probe_site *site = entry_site(plan, names[i]);
        assert_non_null(site);
        assert_int_equal(site->cookie.size_rule, SIZE_GLIBC);
        assert_int_equal(site->hot, i < 2);
        assert_false(site->cookie.flags & PROBE_SINGLE_STEPPED);
    }
    assert_null(entry_site(plan, "reallocarray"));

    struct probe_cookie cookie = entry_site(plan, "posix_memalign")->cookie;
    assert_int_equal(cookie.role, ROLE_ALLOC_OUT);
    assert_int_equal(cookie.pointer, DWARF_DI);
    assert_int_equal(cookie.align, DWARF_SI);
    assert_int_equal(cookie.size, DWARF_DX);
    assert_int_equal(cookie.count, NO_ARGUMENT);
}

static void what_jemalloc_lacks_falls_through_to_glibc(void **state)
{
    struct fixture *fixture = *state;
    PLAN(fixture, JEMALLOC, LIBSTDCXX, GLIBC);
    const struct probe_plan *plan = expect_plan(fixture, 0, "jemalloc", JEMALLOC);
    assert_false(entry_site(plan, "malloc")->cookie.flags & PROBE_SINGLE_STEPPED);
    assert_false(entry_site(plan, "free")->cookie.flags & PROBE_SINGLE_STEPPED);
    assert_int_equal(entry_site(plan, "_Znwm")->cookie.flags, PROBE_MAY_THROW);
    assert_non_null(entry_site(plan, "sdallocx"));
    assert_null(entry_site(plan, "_ZdlPv"));

    plan = expect_plan(fixture, 1, "glibc", GLIBC);
    array_each (site, &plan->sites)
        assert_string_equal(site->function, "pvalloc");
    assert_non_null(entry_site(plan, "pvalloc"));
    assert_int_equal(fixture->plans.gaps.count, 0);
}

static void a_later_jemalloc_keeps_only_its_own_names(void **state)
{
    struct fixture *fixture = *state;
    PLAN(fixture, LIBSTDCXX, GLIBC, JEMALLOC);
    assert_non_null(entry_site(expect_plan(fixture, 0, "glibc", GLIBC), "malloc"));
    array_each (site, &expect_plan(fixture, 1, "jemalloc", JEMALLOC)->sites)
        assert_non_null(strstr(site->function, "allocx"));
}

static void a_canonical_plt_entry_is_no_definition(void **state)
{
    struct fixture *fixture = *state;
    build(fixture, "c", "-fno-pie -no-pie", USES_MALLOC);
    PLAN(fixture, fixture->built, GLIBC);
    assert_non_null(entry_site(expect_plan(fixture, 0, "glibc", GLIBC), "malloc"));
}

static void a_private_function_named_malloc_is_no_allocator(void **state)
{
    struct fixture *fixture = *state;
    build(fixture, "c", "-fno-builtin",
          "static int malloc(void) { return 0; }\nint main(void) { return malloc(); }\n");
    PLAN(fixture, fixture->built);
    assert_int_equal(fixture->plans.list.count, 0);
}

static void static_allocators_are_found_in_the_program(void **state)
{
    struct fixture *fixture = *state;
    build(fixture, "c", "-static", USES_MALLOC);
    PLAN(fixture, fixture->built);
    assert_non_null(entry_site(expect_plan(fixture, 0, "glibc", fixture->built), "malloc"));
    assert_sites_match_objdump(fixture->plans.list.items);

    build(fixture, "c", "-l:libjemalloc_pic.a -lm -pthread", USES_MALLOC);
    PLAN(fixture, fixture->built, GLIBC);
    assert_non_null(entry_site(expect_plan(fixture, 0, "jemalloc", fixture->built), "malloc"));
    assert_null(entry_site(expect_plan(fixture, 1, "glibc", GLIBC), "malloc"));
}

static void sites_in_real_allocators_are_where_objdump_has_instructions(void **state)
{
    static const char *const paths[] = {GLIBC, JEMALLOC, LIBRARIES "libtcmalloc_minimal.so.4",
                                        LIBRARIES "libmimalloc.so.2"};
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        PLAN(fixture, paths[i]);
        assert_int_equal(fixture->plans.list.count, 1);
        const struct probe_plan *plan = fixture->plans.list.items;
        assert_true(assert_sites_match_objdump(plan) > 0);
        array_each (gap, &fixture->plans.gaps)
            fail_msg("%s: %s: %s", paths[i], gap->function, gap->reason);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(glibc_needs_probes_only_on_its_own_functions),
        FIXTURE_TEST(what_jemalloc_lacks_falls_through_to_glibc),
        FIXTURE_TEST(a_later_jemalloc_keeps_only_its_own_names),
        FIXTURE_TEST(a_canonical_plt_entry_is_no_definition),
        FIXTURE_TEST(a_private_function_named_malloc_is_no_allocator),
        FIXTURE_TEST(static_allocators_are_found_in_the_program),
        FIXTURE_TEST(sites_in_real_allocators_are_where_objdump_has_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
