/* The hash table against an array, and printable text against the C library. */
#include "base/base.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <locale.h>
#include <wchar.h>

#define KEYS 300

/* Spread over all 64 bits, 0 included. */
static uint64_t key_of(size_t index)
{
    return index * 0x0101010101010101ULL;
}

static bool keep_even(uint64_t key, void *value, void *calls)
{
    (void)key;
    ++*(size_t *)calls;
    return *(uint64_t *)value % 2 == 0;
}

/* In the model, 0 stands for an absent key. */
static void assert_same(const struct table *table, const uint64_t *model)
{
    size_t present = 0, visited = 0;

    for (size_t i = 0; i < KEYS; i++) {
        const uint64_t *value = table_find(table, key_of(i));

        assert_int_equal(value != NULL, model[i] != 0);
        assert_int_equal(value ? *value : 0, model[i]);
        present += model[i] != 0;
    }
    table_each (slot, table) {
        assert_ptr_equal(table_value(table, slot), table_find(table, table_key(table, slot)));
        visited++;
    }
    assert_int_equal(table->count, present);
    assert_int_equal(visited, present);
}

static void a_table_behaves_as_an_array(void **state)
{
    struct table table = TABLE_OF(uint64_t);
    uint64_t model[KEYS] = {0}, seed = 1;

    (void)state;
    for (int step = 0; step < 6000; step++) {
        size_t index = random_next(&seed) % KEYS, action = random_next(&seed) % 400;

        if (action == 0) {
            size_t calls = 0, before = table.count;

            table_filter(&table, keep_even, &calls);
            assert_int_equal(calls, before);
            for (size_t i = 0; i < KEYS; i++)
                model[i] = model[i] % 2 ? 0 : model[i];
        } else if (action < (step / 1000 % 2 ? 350U : 100U)) {
            assert_int_equal(table_remove(&table, key_of(index)), model[index] != 0);
            model[index] = 0;
        } else {
            uint64_t *value = table_put(&table, key_of(index));

            assert_int_equal(*value, model[index]);
            *value = model[index] = 1 + random_next(&seed) % 1000;
        }
        assert_same(&table, model);
    }
    table_free(&table);
}

static void a_search_counts_the_items_before_the_turn(void **state)
{
    ARRAY(size_t) evens = {0};

    (void)state;
    for (size_t count = 0; count < 10; count++) {
        for (size_t limit = 0; limit <= 2 * count; limit++)
            assert_int_equal(array_count_while(even, &evens, *even < limit), (limit + 1) / 2);
        *array_add(&evens) = 2 * count;
    }
    array_free(&evens);
}

static void assert_printed_as(const char *text, const char *expected)
{
    char *printable = text_printable(text);

    assert_string_equal(printable, expected);
    free(printable);
}

static void only_what_a_terminal_would_act_on_is_escaped(void **state)
{
    (void)state;
    assert_printed_as("", "");
    assert_printed_as("a \xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80",
                      "a \xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80");
    assert_printed_as("\033[2J\n\x7f", "\\x1b[2J\\x0a\\x7f");
    assert_printed_as("\xc2\x9b", "\\xc2\\x9b");                   /* a one-character CSI */
    assert_printed_as("\xe2\x80\xac", "\\xe2\\x80\\xac");          /* bidirectional */
    assert_printed_as("\xc0\xaf", "\\xc0\\xaf");                   /* overlong */
    assert_printed_as("\xed\xa0\x80", "\\xed\\xa0\\x80");          /* a surrogate */
    assert_printed_as("\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); /* past the last character */
    assert_printed_as("\xe2\x82", "\\xe2\\x82");                   /* cut short */
}

static void unescape(char *text)
{
    char *out = text;

    while (*text) {
        bool escape = *text == '\\';

        *out++ = (char)(escape ? strtol((char[]){text[2], text[3], 0}, NULL, 16) : *text);
        text += escape ? 4 : 1;
    }
    *out = '\0';
}

static void any_bytes_become_valid_text_and_none_is_lost(void **state)
{
    uint64_t seed = 2;

    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 20000; round++) {
        char text[12] = "";
        wchar_t wide[4 * sizeof(text)];

        for (size_t i = 0; i + 1 < sizeof(text); i++) {
            uint64_t bits = random_next(&seed);

            text[i] = (char)(bits & 256 ? 0x80 | (bits & 63) : bits);
            text[i] = (char)(text[i] == '\\' ? '/' : text[i]);
        }

        char *printable = text_printable(text);
        size_t length = mbstowcs(wide, printable, COUNT_OF(wide));
        assert_true(length < COUNT_OF(wide));
        for (size_t i = 0; i < length; i++)
            assert_true(wide[i] >= 0x20 && (wide[i] < 0x7f || wide[i] >= 0xa0));
        assert_printed_as(printable, printable);
        unescape(printable);
        assert_string_equal(printable, text);
        free(printable);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_search_counts_the_items_before_the_turn),
        cmocka_unit_test(a_table_behaves_as_an_array),
        cmocka_unit_test(only_what_a_terminal_would_act_on_is_escaped),
        cmocka_unit_test(any_bytes_become_valid_text_and_none_is_lost),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
