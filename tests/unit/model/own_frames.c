/* The program's own calls among those of the runtimes, and the short names of functions. */
#include "model/own_frames.h"
#include "model/short_name.h"
#include "tests/support/scratch.h"

#define CALLS(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct catalog catalog;
static struct calls calls;

/* Each text is a function, leaf first. "libc:" before it puts it into the C library, and one that
 * starts with a bracket has no name. */
static void make_stack(const char *const *texts)
{
    catalog_free(&catalog);
    catalog_init(&catalog);
    catalog_put_module(&catalog, 1, "/usr/bin/server", "");
    catalog_put_module(&catalog, 2, "/usr/lib/libc.so.6", "");
    array_free(&calls.list);
    for (; *texts; texts++) {
        bool in_libc = text_starts_with(*texts, "libc:");
        const char *name = *texts + (in_libc ? strlen("libc:") : 0);
        struct frame frame = {calls.list.count, in_libc ? 2 : 1, FRAME_NATIVE};
        struct call call = {.location = catalog_add_location(&catalog, frame, *name != '['),
                            .source.function = catalog_add_name(&catalog, name)};

        catalog_add_line(&catalog, call.source);
        *array_add(&calls.list) = call;
    }
}

static void assert_stack(const char *const *texts, size_t leading, size_t startup)
{
    make_stack(texts);
    assert_int_equal(calls_leading(&catalog, &calls) - calls.list.items, leading);
    assert_int_equal(calls_startup_count(&catalog, &calls), startup);
}

static void a_stack_is_named_by_its_innermost_own_call(void **state)
{
    (void)state;
    assert_stack(CALLS("libc:strdup", "xstrdup", "parse", "main", "libc:[libc.so.6+0x1]",
                       "libc:__libc_start_main", "[server+0x2]"),
                 2, 3);
    assert_stack(CALLS("void std::vector<int>::_M_realloc_insert<int>(int&&)",
                       "core::Engine::run(int)", "std::thread::_State_impl<F>::_M_run()",
                       "start_thread", "clone3"),
                 1, 3);
    assert_stack(CALLS("alloc::raw_vec::finish_grow", "<T as alloc::string::ToString>::to_string",
                       "<app::Key as core::clone::Clone>::clone", "app::main",
                       "std::rt::lang_start_internal", "main", "_start"),
                 2, 3);
    assert_stack(CALLS("[server+0x1]", "ztrymalloc_usable", "hsetCommand", "main"), 2, 0);
    assert_stack(CALLS("[server+0x1]", "main"), 0, 0);
    assert_stack(CALLS("grow_by_realloc", "main"), 0, 0);
    assert_stack(CALLS("libc:_dl_init", "libc:_dl_start_user"), 0, 0);
}

static void a_function_loses_its_parameters_and_long_arguments(void **state)
{
    static const char *const cases[][2] = {
        {"parse_request", "parse_request"},
        {"Cache<int>::put(std::pair<int, int> const&) const &", "Cache<int>::put"},
        {"(anonymous namespace)::name[abi:cxx11](void (*)(int))", "name"},
        {"unsigned long* make<unsigned long>(int)", "make<unsigned long>"},
        {"decltype ((f)({parm#1})) call<int>(int)", "call<int>"},
        {"void std::vector<Request, std::allocator<Request> >::_M_realloc_insert<Request const&>("
         "Request const&)",
         "std::vector<...>::_M_realloc_insert<...>"},
        {"run(int)::{lambda(int, char)#2}::operator()(int, char) const",
         "run::{lambda}::operator()"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"Log& operator<< <int>(Log&, int)", "operator<< <int>"},
        {"Pointer::operator->() const", "Pointer::operator->"},
        {"<app::Table<K> as core::ops::Drop>::drop", "app::Table<K>::drop"},
        {"app::call<fn() -> u8>::{{closure}}", "app::call<fn() -> u8>::{{closure}}"},
        {"net/http.(*conn).serve", "net/http.(*conn).serve"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = short_name_of_function(cases[i][0]);

        assert_string_equal(name, cases[i][1]);
        free(name);
    }
}

static void any_text_gives_a_bounded_name(void **state)
{
    static const char *const pieces[] = {"<",    ">",        "(",  ")",        "{",
                                         "}",    " as ",     "::", " ",        ", ",
                                         "name", "operator", ".",  "{lambda(", "->"};
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 3000; round++) {
        char text[1024] = "", *end = text;

        for (uint64_t left = 1 + random_next(&seed) % (round % 2 ? 6 : 120); left; left--)
            end = stpcpy(end, pieces[random_next(&seed) % COUNT_OF(pieces)]);

        char *name = short_name_of_function(text);
        assert_in_range(strlen(name), 1, SHORT_NAME_MAX_BYTES);
        free(name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stack_is_named_by_its_innermost_own_call),
        cmocka_unit_test(a_function_loses_its_parameters_and_long_arguments),
        cmocka_unit_test(any_text_gives_a_bounded_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
