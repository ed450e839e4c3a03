/* Which functions get probes, in the system's allocators and in programs linked with them. */
#include "allocator/detect/unknown_functions.h"
#include "binary/arch/calling_convention.h"
#include "tests/support/probe_fixture.h"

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
        /* On arm64, calloc overwrites an argument before anything that the kernel emulates. */
        if (CALL_PUSH_BYTES || strcmp(names[i], "calloc") != 0)
            assert_false(site->cookie.flags & PROBE_SINGLE_STEPPED);
    }
    assert_null(entry_site(plan, "reallocarray"));

    struct probe_cookie cookie = entry_site(plan, "posix_memalign")->cookie;
    assert_int_equal(cookie.role, ROLE_ALLOC_OUT);
    assert_int_equal(cookie.pointer, argument_register(0));
    assert_int_equal(cookie.align, argument_register(1));
    assert_int_equal(cookie.size, argument_register(2));
    assert_int_equal(cookie.count, NO_ARGUMENT);
}

static void assert_nothing_is_hot(const struct probe_plan *plan)
{
    array_each (site, &plan->sites)
        assert_false(site->hot);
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
    assert_nothing_is_hot(plan);
    assert_non_null(entry_site(plan, "pvalloc"));
    assert_int_equal(fixture->plans.gaps.count, 0);
}

static void a_hidden_allocator_has_probes_but_does_not_serve_malloc(void **state)
{
    struct fixture *fixture = *state;
    PLAN(fixture, LIBSTDCXX, GLIBC, JEMALLOC);
    assert_true(entry_site(expect_plan(fixture, 0, "glibc", GLIBC), "malloc")->hot);
    const struct probe_plan *plan = expect_plan(fixture, 1, "jemalloc", JEMALLOC);
    assert_non_null(entry_site(plan, "mallocx"));
    assert_non_null(entry_site(plan, "malloc"));
    assert_nothing_is_hot(plan);
}

static void what_a_wrapper_hides_has_no_probe(void **state)
{
    struct fixture *fixture = *state;
    build(fixture, "c", "-shared -fPIC -fno-builtin",
          "char *__libc_malloc(long);\nvoid *malloc(long n) { return __libc_malloc(n) + 16; }\n");
    PLAN(fixture, fixture->built, GLIBC);
    assert_non_null(entry_site(expect_plan(fixture, 0, "unknown", fixture->built), "malloc"));
    assert_null(entry_site(expect_plan(fixture, 1, "glibc", GLIBC), "malloc"));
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
    assert_nothing_is_hot(expect_plan(fixture, 1, "glibc", GLIBC));
    array_each (site, &fixture->plans.list.items[0].sites)
        if (site->cookie.role == ROLE_FREE)
            assert_int_not_equal(site->cookie.quirk, QUIRK_SERVES_INLINED);
}

static void a_glibc_that_reads_its_headers_otherwise_has_no_size_rule(void **state)
{
    struct fixture *fixture = *state;
    build(fixture, "c", "-shared -fPIC -fno-builtin -O2",
          "char *next;\nvoid __libc_mallinfo(void) {}\nvoid *malloc(long n) { return next += n; }\n"
          "long malloc_usable_size(int *block) { return block[-1]; }\n");
    PLAN(fixture, fixture->built);
    const struct probe_plan *plan = expect_plan(fixture, 0, "glibc", fixture->built);
    assert_int_equal(entry_site(plan, "malloc")->cookie.size_rule, SIZE_REQUESTED);
}

/* Their names in order, with a star after each that is in use. The caller frees the text. */
static char *unknown_functions_of(const struct fixture *fixture, const char *user)
{
    const struct probe_plan *plan = fixture->plans.list.items;
    struct unknown_functions functions = unknown_functions_find(plan->object, plan->allocator);
    char *text = text_copy("");
    struct object *object;

    assert_int_equal(object_open(user, user, -1, &object), 0);
    unknown_functions_mark_imports(&functions, object);
    object_release(object);
    array_each (function, &functions.list) {
        char *longer = text_format("%s %s%s", text, function->name, function->in_use ? "*" : "");

        free(text);
        text = longer;
    }
    unknown_functions_free(&functions);
    return text;
}

/* mi_realpath allocates only without a buffer, which no role describes. */
static void the_systems_allocators_have_no_unknown_functions(void **state)
{
    static const char *const paths[] = {GLIBC,
                                        JEMALLOC,
                                        LIBRARIES "libtcmalloc.so.4",
                                        LIBRARIES "libtcmalloc_minimal_debug.so.4",
                                        LIBRARIES "libmimalloc.so",
                                        MUSL_LIBRARIES "libc.so"};
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        PLAN(fixture, paths[i]);
        char *names = unknown_functions_of(fixture, LIBSTDCXX);
        if (strcmp(names, " mi_realpath mi_heap_realpath") != 0 &&
            strcmp(names, " mi_heap_realpath mi_realpath") != 0)
            assert_string_equal(names, "");
        free(names);
    }
}

static void a_linked_allocators_unknown_function_is_in_use_if_the_program_calls_it(void **state)
{
    struct fixture *fixture = *state;
    build(fixture, "c", "-O0",
          "void mi_free_later(void *block) {}\n"
          "void mi_free(void *block) { mi_free_later(block); }\n"
          "void mi_free_again(void *block) __attribute__((alias(\"mi_free\")));\n"
          "void *mi_malloc_soon(long size) { return 0; }\n"
          "int mi_option_soon(void) { return 0; }\n"
          "void *pool_alloc(long size) { return 0; }\n"
          "int main(void) { mi_free_again(pool_alloc(1)); return "
          "!mi_malloc_soon(mi_option_soon()); }\n");
    PLAN(fixture, fixture->built);
    char *names = unknown_functions_of(fixture, GLIBC);
    if (strcmp(names, " mi_malloc_soon* mi_free_later") != 0)
        assert_string_equal(names, " mi_free_later mi_malloc_soon*");
    free(names);
}

static void sites_in_real_allocators_are_where_objdump_has_instructions(void **state)
{
    static const char *const paths[] = {GLIBC, JEMALLOC, LIBRARIES "libtcmalloc_minimal.so.4",
                                        LIBRARIES "libmimalloc.so"};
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
        FIXTURE_TEST(a_hidden_allocator_has_probes_but_does_not_serve_malloc),
        FIXTURE_TEST(what_a_wrapper_hides_has_no_probe),
        FIXTURE_TEST(a_canonical_plt_entry_is_no_definition),
        FIXTURE_TEST(a_private_function_named_malloc_is_no_allocator),
        FIXTURE_TEST(static_allocators_are_found_in_the_program),
        FIXTURE_TEST(a_glibc_that_reads_its_headers_otherwise_has_no_size_rule),
        FIXTURE_TEST(the_systems_allocators_have_no_unknown_functions),
        FIXTURE_TEST(a_linked_allocators_unknown_function_is_in_use_if_the_program_calls_it),
        FIXTURE_TEST(sites_in_real_allocators_are_where_objdump_has_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
