/* How SYM is read, and which symbols it fits. */
#include "tests/support/scratch.h"
#include "trace/trigger/name_pattern.h"
#include "trace/trigger/syntax.h"

#include <errno.h>

static const struct trigger *parse(struct triggers *triggers, const char *text)
{
    struct error error;

    triggers_free(triggers);
    if (triggers_add(triggers, strstr(text, "usdt:") ? TRIGGER_EVENT : TRIGGER_SCOPE, text, &error))
        fail_msg("%s", error.cause);
    return triggers->list.items;
}

static void a_library_ends_at_a_single_colon(void **state)
{
    static const char *const rows[][4] = {
        {"work", "", "", "work"},
        {"a::b", "", "", "a::b"},
        {"libstdc++.so.6:std::terminate()", "libstdc++.so.6", "", "std::terminate()"},
        {"name[abi:cxx11](int)", "", "", "name[abi:cxx11](int)"},
        {"/opt/x.so:A::operator()@arg2=1", "/opt/x.so", "", "A::operator()"},
        {"usdt:python:gc__start", "", "python", "gc__start"},
        {"libx:usdt:a:b@arg1=2", "libx", "a", "b"},
        {"usdt::work", "", "", "usdt::work"},
    };
    struct triggers triggers = {0};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct trigger *trigger = parse(&triggers, rows[i][0]);

        assert_string_equal(trigger->file ? trigger->file : "", rows[i][1]);
        assert_string_equal(trigger->provider ? trigger->provider : "", rows[i][2]);
        assert_string_equal(trigger->name, rows[i][3]);
    }
    triggers_free(&triggers);
}

static void a_value_is_an_int_unless_something_says_otherwise(void **state)
{
    static const struct {
        const char *text;
        unsigned size;
        bool is_signed;
        int64_t number;
    } rows[] = {
        {"f@arg1=-1", 4, true, -1},
        {"f@arg1=010", 4, true, 10},
        {"f@arg1=0xffffffff", 4, false, UINT32_MAX},
        {"f@arg1=4294967296", 8, true, 1LL << 32},
        {"f@arg1=-2147483649", 8, true, -2147483649LL},
        {"f@arg1=0xffffffffffffffff", 8, true, -1},
        {"f@long(arg1)=1", 8, true, 1},
        {"f@uchar(*arg1)=255", 1, false, 255},
        {"usdt:a:b@arg1=-1", 0, false, -1},
        {"usdt:a:b@*arg1=1", 4, true, 1},
    };
    struct triggers triggers = {0};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct trigger_spec *spec = &parse(&triggers, rows[i].text)->spec;

        assert_int_equal(spec->match.size, rows[i].size);
        assert_int_equal(spec->match.is_signed, rows[i].is_signed);
        assert_int_equal(spec->number, rows[i].number);
    }
    triggers_free(&triggers);
}

static void a_mistake_is_named(void **state)
{
    static const char *const rows[][2] = {
        {"", "name is missing"},
        {"lib:", "name is missing"},
        {":f", "library's name is empty"},
        {"usdt:a", "a provider and a name"},
        {"usdt:a:b", "a scope needs a call"},
        {"f@", "expected an argument at the end"},
        {"memcpy@GLIBC_2.14", "expected an argument at GLIBC"},
        {"f@arg0", "arg1 to arg12"},
        {"f@arg13", "arg1 to arg12"},
        {"f@arg1=Begin", "not a whole number"},
        {"f@arg1=18446744073709551616", "not a whole number"},
        {"f@char(arg1)=128", "can never equal"},
        {"f@uint(arg1)=-1", "can never equal"},
        {"f@****arg1", "at most 3 pointers"},
        {"f@*(arg1+2147483648)", "32 bits"},
        {"f@str(arg1", "expected `)`"},
        {"f@str(arg1)=\"a", "closing quote"},
        {"f@arg1=1@arg2=2", "only one match"},
        {"f@arg1@arg2=2", "must come last"},
    };
    struct triggers triggers = {0};
    struct error error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(triggers_add(&triggers, TRIGGER_SCOPE, rows[i][0], &error), -EINVAL);
        if (!strstr(error.cause, rows[i][1]))
            fail_msg("%s", error.cause);
    }
    assert_int_equal(triggers_add(&triggers, TRIGGER_EVENT, "f@arg1", &error), -EINVAL);
    assert_string_equal(error.cause, "--event f@arg1: only a scope can be split by a value");
    assert_int_equal(triggers.list.count, 0);
}

static void triggers_are_ordered_by_action_and_limited(void **state)
{
    char texts[MAX_TRIGGERS][8];
    struct triggers triggers = {0};
    struct error error;

    (void)state;
    for (unsigned i = 0; i < MAX_TRIGGERS; i++) {
        snprintf(texts[i], sizeof(texts[i]), "f%02u", i);
        for (int again = 0; again < 2; again++)
            assert_int_equal(triggers_add(&triggers, i * 3 % 5, texts[i], &error), 0);
    }
    assert_int_equal(triggers_add(&triggers, TRIGGER_STOP, "more", &error), -EINVAL);
    for (size_t i = 1; i < MAX_TRIGGERS; i++) {
        const struct trigger *b = &triggers.list.items[i], *a = b - 1;

        assert_true(a->spec.action < b->spec.action ||
                    (a->spec.action == b->spec.action && strcmp(a->name, b->name) < 0));
    }
    triggers_free(&triggers);
}

static char *random_sum(uint64_t *seed, struct value_path *path)
{
    *path = (struct value_path){.argument = random_next(seed) % MAX_OPERANDS,
                                .loads = random_next(seed) % (MAX_LOADS + 1)};
    char *text = text_format("arg%u", path->argument + 1);

    for (unsigned i = 0; i <= path->loads; i++) {
        char *inner = text;

        path->offsets[i] = (int32_t)random_next(seed) >> random_next(seed) % 32;
        text = text_format(i < path->loads ? "*(%s%+d)" : "%s %+d", inner, path->offsets[i]);
        free(inner);
    }
    return text;
}

static void assert_same_way(const struct value_path *found, const struct value_path *wanted)
{
    assert_int_equal(found->argument, wanted->argument);
    assert_int_equal(found->loads, wanted->loads);
    assert_memory_equal(found->offsets, wanted->offsets, sizeof(wanted->offsets));
}

static void a_random_rule_is_read_as_it_was_written(void **state)
{
    struct triggers triggers = {0};
    uint64_t seed = 6;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        char literal[TEXT_BYTES] = "", quoted[2 * TEXT_BYTES] = "", *end = quoted;
        struct value_path match, split;
        char *first = random_sum(&seed, &match), *second = random_sum(&seed, &split);

        for (size_t i = 0, length = random_next(&seed) % (TEXT_BYTES - 1); i < length; i++) {
            literal[i] = "a@\"\\= :)\xff"[random_next(&seed) % 9];
            if (strchr("\"\\", literal[i]))
                *end++ = '\\';
            *end++ = literal[i];
        }

        char *label = text_format("lib:a::f@str(%s)=\"%s\"", first, quoted);
        char *text = text_format("%s@long(%s)", label, second);
        const struct trigger *trigger = parse(&triggers, text);

        assert_string_equal(trigger->label, label);
        assert_memory_equal(trigger->spec.text, literal, TEXT_BYTES);
        assert_int_equal(trigger->spec.match.type, PATH_STRING);
        assert_same_way(&trigger->spec.match, &match);
        assert_same_way(&trigger->spec.split, &split);
        free(first);
        free(second);
        free(label);
        free(text);
    }
    triggers_free(&triggers);
}

static void a_name_fits_with_or_without_its_details(void **state)
{
    static const struct {
        const char *text, *symbol;
        enum fit fit;
    } rows[] = {
        {"work", "work.isra.0", FIT_EXACT},
        {"work", "worker", FIT_NONE},
        {"work()", "work", FIT_LOOSE},
        {"main.(*T).Run", "main.(*T).Run", FIT_EXACT},
        {"_ZN1a1B3runEi", "_ZN1a1B3runEi.cold", FIT_EXACT},
        {"a::B::run", "_ZN1a1B3runEi", FIT_EXACT},
        {"a::B::run( int )", "_ZN1a1B3runEi", FIT_EXACT},
        {"a::B::run(long)", "_ZN1a1B3runEi", FIT_NONE},
        {"a::B::run(int)", "_ZNK1a1B3runEi", FIT_LOOSE},
        {"a::B::run(int) const", "_ZNK1a1B3runEi", FIT_EXACT},
        {"B::run", "_ZN1a1B3runEi", FIT_LOOSE},
        {"B::run", "_ZN1a2AB3runEi", FIT_NONE},
        {"a::B::run", "_ZThn8_N1a1B3runEi", FIT_NONE},
        {"a::B::run", "_ZZN1a1B3runEiENKUlvE_clEv", FIT_NONE},
        {"a::B::run(int)::{lambda()#1}::operator()", "_ZZN1a1B3runEiENKUlvE_clEv", FIT_EXACT},
        {"B::operator()", "_ZN1BclEi", FIT_EXACT},
        {"B::operator()(int)", "_ZN1BclEi", FIT_EXACT},
        {"B::operator<", "_ZN1BltEi", FIT_EXACT},
        {"B::operator<", "_ZN1BlsEi", FIT_NONE},
        {"B::operator<<", "_ZN1BlsIiEEvT_", FIT_LOOSE},
        {"B::operator bool", "_ZN1BcvbEv", FIT_EXACT},
        {"operator new[]", "_Znam", FIT_EXACT},
        {"operator new", "_Znam", FIT_NONE},
        {"B::~B", "_ZN1BD2Ev", FIT_EXACT},
        {"B", "_ZN1BD2Ev", FIT_NONE},
        {"twice<int>", "_Z5twiceIiEPKcT_", FIT_EXACT},
        {"char const* twice<int>(int)", "_Z5twiceIiEPKcT_", FIT_EXACT},
        {"twice", "_Z5twiceIiEPKcT_", FIT_LOOSE},
        {"name(void)", "_Z4nameB5cxx11v", FIT_EXACT},
        {"hide", "_ZN12_GLOBAL__N_14hideEv", FIT_LOOSE},
        {"(anonymous namespace)::hide", "_ZN12_GLOBAL__N_14hideEv", FIT_EXACT},
        {"f(std::string const&)", "_Z1fRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
         FIT_EXACT},
        {"shop::cart::add", "_ZN4shop4cart3add17h0123456789abcdefE", FIT_EXACT},
        {"shop::add", "_RNvCs1234_4shop3add", FIT_EXACT},
        {"shop::add", "_RINvCs1234_4shop3addlEB2_", FIT_LOOSE},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct name_pattern pattern = name_pattern_of(rows[i].text);
        enum fit fit = name_pattern_fit(&pattern, rows[i].symbol);

        name_pattern_free(&pattern);
        if (fit != rows[i].fit)
            fail_msg("%s fits %s as %d", rows[i].text, rows[i].symbol, fit);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_library_ends_at_a_single_colon),
        cmocka_unit_test(a_value_is_an_int_unless_something_says_otherwise),
        cmocka_unit_test(a_mistake_is_named),
        cmocka_unit_test(triggers_are_ordered_by_action_and_limited),
        cmocka_unit_test(a_random_rule_is_read_as_it_was_written),
        cmocka_unit_test(a_name_fits_with_or_without_its_details),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
