#include "binary/symbol/data_names.h"
#include "tests/support/scratch.h"

#define STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

static void assert_name(char *name, const char *expected)
{
    assert_string_equal(name ?: "-", expected);
    free(name);
}

static void default_arguments_go_and_others_stay(void **state)
{
    static const char *const cases[][2] = {
        {STRING, "std::string"},
        {"NSt3__112basic_stringIwNS_11char_traitsIwEENS_9allocatorIwEEEE", "std::wstring"},
        {"St6vectorIS_IiSaIiEESaIS1_EE", "std::vector<std::vector<int>>"},
        {"St13unordered_mapIilSt4hashIiESt8equal_toIiESaISt4pairIKilEEE",
         "std::unordered_map<int, long>"},
        {"St13unordered_setIi4MineSt8equal_toIiESaIiEE", "std::unordered_set<int, Mine>"},
        {"St3setIiSt4lessIvESaIiEE", "std::set<int, std::less<void>>"},
        {"St3setIiSt4lessIiE4PoolE", "std::set<int, std::less<int>, Pool>"},
        {"St4pairIiSaIiEE", "std::pair<int, std::allocator<int>>"},
        {"St5queueIiSt5dequeIiSaIiEEE", "std::queue<int>"},
        {"St10unique_ptrIFviiESt14default_deleteIS0_EE", "std::unique_ptr<void (int, int)>"},
        {"*N12_GLOBAL__N_14NodeE", "Node"},
        {"Zlt1AS_E5Local", "operator<(A, A)::Local"},
        {"NSt3__120__shared_ptr_emplaceI4NodeNS_9allocatorIS1_EEEE", "shared_ptr<Node>"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_name(short_name_of_class(cases[i][0]), cases[i][1]);
}

static void other_text_is_no_class(void **state)
{
    static const char *const texts[] = {"", "*", "i", "Pc", "9short", "4Node and more", "Hello"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_name(short_name_of_class(texts[i]), "-");
}

static void variables_lose_what_the_compiler_added(void **state)
{
    (void)state;
    assert_name(short_name_of_variable("cache.12"), "cache");
    assert_name(short_name_of_variable("table.lto_priv.0"), "table");
    assert_name(short_name_of_variable("environ@@GLIBC_2.2.5"), "environ");
    assert_name(short_name_of_variable("_Z5namesB5cxx11"), "names");
    assert_name(short_name_of_variable("_ZZN4Pool3getEvE4idle"), "Pool::get()::idle");
}

static void a_long_name_loses_its_innermost_arguments(void **state)
{
    char *symbol = text_format("_ZN5OuterI5InnerI200%0200dEE4idleE", 0);

    (void)state;
    memset(strstr(symbol, "200") + 3, 'x', 200);
    assert_name(short_name_of_variable(symbol), "Outer<Inner<...>>::idle");
    free(symbol);
}

/* Template arguments of which each names the one before it twice, so the last has 2^33 parts.
 * `first` is the number of the back reference to the template A in A<int, int>. */
static char *doubling_type(const char *before, size_t first, const char *after)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char arguments[1024], *end = arguments;

    for (size_t i = first + 1; digits[i]; i++)
        end += sprintf(end, "S%c_IS%c_S%c_E", digits[first], digits[i], digits[i]);
    return text_format("%s1AIiiE%s%s", before, arguments, after);
}

static void a_name_that_expands_without_end_is_cut(void **state)
{
    char *mangled = doubling_type("1TI", 0, "E"), *name = short_name_of_class(mangled);

    (void)state;
    assert_true(name && text_starts_with(name, "T<A<"));
    assert_in_range(strlen(name), 1, SHORT_NAME_MAX_BYTES);
    free(name);
    free(mangled);
}

static void an_endless_search_for_a_pack_is_abandoned(void **state)
{
    char *mangled = doubling_type("1TIDp1UI", 1, "EE");

    (void)state;
    assert_name(short_name_of_class(mangled), "-");
    assert_name(short_name_of_class(mangled), "-");
    assert_name(short_name_of_variable("_ZZ1fIJilEEvDpT_E4idle"), "f<int, long>(int, long)::idle");
    free(mangled);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(default_arguments_go_and_others_stay),
        cmocka_unit_test(other_text_is_no_class),
        cmocka_unit_test(variables_lose_what_the_compiler_added),
        cmocka_unit_test(a_long_name_loses_its_innermost_arguments),
        cmocka_unit_test(a_name_that_expands_without_end_is_cut),
        cmocka_unit_test(an_endless_search_for_a_pack_is_abandoned),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
