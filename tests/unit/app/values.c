#include "app/cli/values.h"

#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

#define ROUNDS 20000

typedef int parser(const char *text, uint64_t *out);

static void expect(parser *parse, const char *text, uint64_t expected)
{
    uint64_t value = ~expected;
    if (parse(text, &value) != 0 || value != expected)
        fail_msg("'%s' gave %" PRIu64 ", not %" PRIu64, text, value, expected);
}

static void refuse(parser *parse, const char *text, int code)
{
    uint64_t value = 7;
    if (parse(text, &value) != code || value != 7)
        fail_msg("'%s' was not refused with %d", text, code);
}

static int parse_date(const char *text, uint64_t *out)
{
    struct moment moment;
    int result = parse_moment(text, &moment);
    if (result == 0) {
        assert_int_equal(moment.kind, MOMENT_ABSOLUTE);
        *out = moment.ns;
    }
    return result;
}

static void units_have_their_documented_meaning(void **state)
{
    (void)state;
    expect(parse_size, "64k", 65536);
    expect(parse_size, "64 KiB", 65536);
    expect(parse_size, "1.5G", 1610612736);
    expect(parse_size, "0100", 100);
    expect(parse_count, "10M", 10000000);
    expect(parse_time, "500ms", 500000000);
    expect(parse_time, "2m", 120000000000);
    expect(parse_time, "1h", 3600000000000);
    expect(parse_time, ".25", 250000000);
    expect(parse_size, "512Mi", 536870912);
    expect(parse_size, "100 bytes", 100);
    expect(parse_time, "90s", 90000000000);
    expect(parse_time, "2 min", 120000000000);
    expect(parse_time, "1h30m", 5400000000000);
    expect(parse_time, "1 minute 1.5 seconds", 61500000000);
}

static void malformed_values_are_refused(void **state)
{
    static const char *const texts[] = {"",  " ",   "-1",  "+1",  " 1",  "1 ",    "1.",  ".",
                                        "k", "1e3", "0x1", "nan", "1,5", "1.2.3", "1kk", "1  k"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        refuse(parse_number, texts[i], -EINVAL);
        refuse(parse_count, texts[i], -EINVAL);
        refuse(parse_size, texts[i], -EINVAL);
        refuse(parse_time, texts[i], -EINVAL);
    }
    refuse(parse_size, "1.5", -EINVAL);
    refuse(parse_number, "1k", -EINVAL);
    refuse(parse_size, "1K|KB", -EINVAL);
    refuse(parse_time, "1h30", -EINVAL);
    refuse(parse_time, "1 30s", -EINVAL);
    refuse(parse_time, "1s ", -EINVAL);
    refuse(parse_time, "4611686018s1s", -ERANGE);
}

static void limits_are_exact(void **state)
{
    (void)state;
    expect(parse_size, "18446744073709551615", UINT64_MAX);
    refuse(parse_size, "18446744073709551616", -ERANGE);
    expect(parse_size, "16777215.99999999999999999999999999T", UINT64_MAX);
    expect(parse_time, "4611686018.427387904", MAX_TIME_NS);
    refuse(parse_time, "4611686018.427387905", -ERANGE);
}

static void random_sizes_agree_with_wide_arithmetic(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        unsigned shift = random_next(&seed) % 64;
        uint64_t whole = random_next(&seed) >> shift;
        uint64_t millionths = random_next(&seed) % 1000000;
        unsigned unit = random_next(&seed) % 4;
        char text[64];
        snprintf(text, sizeof(text), "%" PRIu64 ".%06" PRIu64 "%c", whole, millionths,
                 "kMgT"[unit]);
        __uint128_t wide =
            (((__uint128_t)whole * 1000000 + millionths) << (10 * unit + 10)) / 1000000;
        if (wide > UINT64_MAX)
            refuse(parse_size, text, -ERANGE);
        else
            expect(parse_size, text, (uint64_t)wide);
    }
}

static void random_dates_survive_strftime(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < ROUNDS; round++) {
        time_t seconds = (time_t)(random_next(&seed) % 8000000000);
        int minutes = (int)(random_next(&seed) % 2879) - 1439;
        time_t shifted = seconds + minutes * 60;
        struct tm fields;
        char text[64];
        size_t length = strftime(text, sizeof(text), "%FT%T", gmtime_r(&shifted, &fields));
        snprintf(text + length, sizeof(text) - length, ".25%c%02d%s%02d", minutes < 0 ? '-' : '+',
                 abs(minutes) / 60, round % 2 ? ":" : "", abs(minutes) % 60);
        expect(parse_date, text, (uint64_t)seconds * NS_PER_S + NS_PER_S / 4);
    }
}

static void a_date_without_a_zone_is_local(void **state)
{
    (void)state;
    setenv("TZ", "TEST-2", 1);
    expect(parse_date, "1970-01-02", 22 * 3600 * NS_PER_S);
    expect(parse_date, "1970-01-01 03:00", 3600 * NS_PER_S);
    expect(parse_date, "1970-01-01T03:00Z", 3 * 3600 * NS_PER_S);
}

/* A report's heading, a file of --flame-dir, and the time stamps of git and stat. */
static void a_printed_date_can_be_typed_back(void **state)
{
    (void)state;
    setenv("TZ", "TEST-2", 1);
    expect(parse_date, "1970-01-01 03:00:05 UTC", 10805 * NS_PER_S);
    expect(parse_date, "19700101T030005.250Z", 10805 * NS_PER_S + NS_PER_S / 4);
    expect(parse_date, "1970-01-01 03:00:05 +0100", 7205 * NS_PER_S);
    refuse(parse_date, "1970-01-01 03:00:05 CET", -EINVAL);
    refuse(parse_date, "19700101T03", -EINVAL);
}

static void impossible_dates_are_refused(void **state)
{
    static const char *const texts[] = {
        "2031-02-29",       "2030-00-10",           "2030-01-00",         "2030-01-01T",
        "2030-01-01T24:00", "2030-01-01T10:00:00.", "2030-01-01T10:00+1", "2030-01-01T10:00Zx"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        refuse(parse_date, texts[i], -EINVAL);
    refuse(parse_date, "1969-01-01T00:00Z", -ERANGE);
    refuse(parse_date, "9999-01-01T00:00Z", -ERANGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_have_their_documented_meaning),
        cmocka_unit_test(malformed_values_are_refused),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(random_sizes_agree_with_wide_arithmetic),
        cmocka_unit_test(random_dates_survive_strftime),
        cmocka_unit_test(a_date_without_a_zone_is_local),
        cmocka_unit_test(a_printed_date_can_be_typed_back),
        cmocka_unit_test(impossible_dates_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
