/* Patterns against a plain matcher, files as people save them, and what the runtimes keep. */
#include "analysis/leak_check/runtime_stacks.h"
#include "analysis/suppress/pattern.h"
#include "analysis/suppress/suppressions.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define LIBC "/usr/lib/libc.so.6"
#define LOADER "/usr/lib/ld-linux-x86-64.so.2"
#define PROGRAM "/opt/server"

/* Tries every way. */
static bool matches_here(const char *pattern, const char *text) // NOLINT(misc-no-recursion)
{
    if (!*pattern)
        return true;
    if (!strcmp(pattern, "$"))
        return !*text;
    if (*pattern == '*')
        return matches_here(pattern + 1, text) || (*text && matches_here(pattern, text + 1));
    return *pattern == *text && matches_here(pattern + 1, text + 1);
}

static bool reference_matches(const char *pattern, const char *text)
{
    if (*pattern == '^')
        return matches_here(pattern + 1, text);
    for (size_t start = 0; start <= strlen(text); start++)
        if (matches_here(pattern, text + start))
            return true;
    return false;
}

static void fill(char *text, size_t size, const char *alphabet, uint64_t *random)
{
    size_t length = random_next(random) % size;

    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[random_next(random) % strlen(alphabet)];
    text[length] = '\0';
}

static void patterns_match_as_the_plain_matcher_does(void **state)
{
    uint64_t random = 1;
    unsigned matched = 0;

    (void)state;
    for (int i = 0; i < 200000; i++) {
        char pattern[8], text[10];

        fill(pattern, sizeof(pattern), "aab*^$", &random);
        fill(text, sizeof(text), "aaaabbb^$*", &random);
        if (pattern_matches(pattern, text) != reference_matches(pattern, text))
            fail_msg("'%s' against '%s'", pattern, text);
        matched += reference_matches(pattern, text);
    }
    assert_in_range(matched, 40000, 160000);
}

struct site {
    const char *function;
    const char *module; /* NULL for a call that is inlined into the next */
    const char *file;
};

#define SITES(...) ((const struct site[]){__VA_ARGS__, {NULL, NULL, NULL}})

/* Leaf first. */
static const struct stack *catalog_of(struct catalog *catalog, const struct site *sites)
{
    struct stack stack = {.process = 1, .locations = memory_new(16, sizeof(uint32_t))};

    catalog_init(catalog);
    catalog_put_process(catalog, &(struct process_definition){.id = 1});
    for (const struct site *site = sites; site->function; site++) {
        if (site == sites || site[-1].module) {
            struct frame frame = {.module = stack.depth + 1};

            stack.locations[stack.depth++] = catalog_add_location(catalog, frame, true);
        }
        catalog_add_line(
            catalog,
            (struct source_line){.function = catalog_add_name(catalog, site->function),
                                 .file = site->file ? catalog_add_name(catalog, site->file) : 0});
        if (site->module)
            catalog_put_module(catalog, stack.depth, site->module, "");
    }
    assert_int_equal(catalog_add_stack(catalog, 1, stack), 0);
    return catalog_stack(catalog, 1);
}

static bool bytes_suppress(const void *bytes, size_t size)
{
    struct catalog catalog;
    const struct stack *stack = catalog_of(
        &catalog, SITES({"operator new(unsigned long)", "/lib/libstdc++.so.6", NULL},
                        {"grow", NULL, "/src/vector.h"},
                        {"Cache::fill(int, char)::{lambda()#1}", "/lib/libcache.so", NULL},
                        {"caf\xe9\x1b", PROGRAM, "/src/main.c"}));
    struct suppressions *suppressions;
    struct error error;

    assert_int_equal(suppressions_parse("test", bytes, size, &suppressions, &error), 0);
    struct suppressor suppressor;
    suppressor_init(&suppressor, suppressions, &catalog);
    bool matched = suppressor_match(&suppressor, stack);
    suppressor_free(&suppressor);
    suppressions_free(suppressions);
    catalog_free(&catalog);
    return matched;
}

static bool suppresses(const char *text)
{
    return bytes_suppress(text, strlen(text));
}

static void every_function_file_and_module_of_a_stack_counts(void **state)
{
    (void)state;
    assert_true(suppresses("leak:^grow$"));
    assert_true(suppresses("leak:vector.h"));
    assert_true(suppresses("leak:libcache.so$"));
    assert_true(suppresses("leak:^operator new"));
    assert_true(suppresses("leak:^/src/*.c$"));
    assert_true(suppresses("leak:^caf\xe9\x1b$"));
    assert_true(suppresses("leak:none\nleak:fill(int, char)::{lambda()#1}\nleak:other"));
    assert_false(suppresses("leak:{lambda()#2}"));
    assert_false(suppresses("leak:^libcache"));
    assert_false(suppresses("leak:Grow"));
    assert_false(suppresses("leak:grow*vector"));
}

static void the_way_a_file_was_saved_changes_nothing(void **state)
{
    static const char *const texts[] = {"leak:^grow$\r\n",           "# old\rleak:^grow$\rleak:x\r",
                                        "\xef\xbb\xbfleak:^grow$\n", " \tleak : ^grow$ \t\n",
                                        "leak:^grow$\xc2\xa0\n",     "leak:^grow$  # known\n",
                                        "\n\nLEAK:^grow$",           "leak:(int,  char)",
                                        "# caf\xe9\nleak:^grow$"};
    static const char little[] = "\xff\xfel\0e\0a\0k\0:\0g\0r\0o\0w\0$\0\r\0\n\0";
    static const char big[] = "\xfe\xff\0l\0e\0a\0k\0:\0g\0r\0o\0w\0$";

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!suppresses(texts[i]))
            fail_msg("text %zu", i);
    assert_true(bytes_suppress(little, sizeof(little) - 1));
    assert_true(bytes_suppress(big, sizeof(big) - 1));
}

static void what_is_no_pattern_suppresses_nothing(void **state)
{
    static const char *const texts[] = {"",     "# leak:grow", "leak:",      "leak:  # grow",
                                        "grow", "race:grow",   "leaks:grow", ":grow"};
    struct suppressions *suppressions = NULL;
    struct error error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (suppresses(texts[i]))
            fail_msg("text %zu", i);
    assert_int_equal(suppressions_parse("db", "SQLite\0x", 8, &suppressions, &error), -EINVAL);
    assert_int_equal(suppressions_parse("odd", "\xff\xfel", 3, &suppressions, &error), -EINVAL);
    assert_int_equal(suppressions_load("/dev/zero", &suppressions, &error), -EFBIG);
    assert_int_not_equal(suppressions_load("/", &suppressions, &error), 0);
    assert_null(suppressions);
}

static bool is_kept(const struct site *sites)
{
    struct catalog catalog;
    bool kept = runtime_keeping(&catalog, catalog_of(&catalog, sites)) != KEEPS_NOTHING;

    catalog_free(&catalog);
    return kept;
}

static void the_runtime_keeps_only_what_it_allocated_for_itself(void **state)
{
    (void)state;
    assert_true(is_kept(SITES({"__GI__IO_file_doallocate", LIBC, NULL}, {"main", PROGRAM, NULL})));
    assert_true(is_kept(SITES({"_IO_file_doallocate", PROGRAM, NULL}, {"main", PROGRAM, NULL})));
    assert_true(is_kept(SITES({"strdup", LIBC, NULL}, {"setlocale", LIBC, NULL})));
    assert_true(
        is_kept(SITES({"[pool]", "/lib/libstdc++.so.6.0.30", NULL}, {"init", LOADER, NULL})));
    assert_false(is_kept(SITES({"strdup", LIBC, NULL}, {"main", PROGRAM, NULL})));
    assert_false(is_kept(SITES({"nss_lookup", PROGRAM, NULL})));
    assert_false(
        is_kept(SITES({"_GLOBAL__sub_I_a.cc", "/lib/liba.so", NULL}, {"i", LOADER, NULL})));
    assert_false(is_kept(SITES({"strdup", LIBC, NULL}, {"constructor", "/lib/libcache.so", NULL},
                               {"call_init", LOADER, NULL}, {"_dlerror_run", LIBC, NULL})));
    assert_false(is_kept(SITES({"_GLOBAL__sub_I_a.cc", "/lib/liba.so", NULL},
                               {"_dl_init", LOADER, NULL}, {"_dlerror_run", LIBC, NULL})));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_as_the_plain_matcher_does),
        cmocka_unit_test(every_function_file_and_module_of_a_stack_counts),
        cmocka_unit_test(the_way_a_file_was_saved_changes_nothing),
        cmocka_unit_test(what_is_no_pattern_suppresses_nothing),
        cmocka_unit_test(the_runtime_keeps_only_what_it_allocated_for_itself),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
