#include "app/cli/values.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"

struct unit {
    const char *names; /* each between two bars */
    uint64_t scale;
};

static const struct unit count_units[] = {
    {"||", 1}, {"|k|", 1000}, {"|M|", 1000000}, {"|G|", 1000000000}, {NULL, 0},
};

static const struct unit size_units[] = {
    {"||B|byte|bytes|", 1},        {"|K|KB|Ki|KiB|", 1ULL << 10}, {"|M|MB|Mi|MiB|", 1ULL << 20},
    {"|G|GB|Gi|GiB|", 1ULL << 30}, {"|T|TB|Ti|TiB|", 1ULL << 40}, {NULL, 0},
};

static const struct unit time_units[] = {
    {"|us|µs|", NS_PER_US},
    {"|ms|", NS_PER_MS},
    {"||s|sec|secs|second|seconds|", NS_PER_S},
    {"|m|min|mins|minute|minutes|", 60 * NS_PER_S},
    {"|h|hr|hrs|hour|hours|", 3600 * NS_PER_S},
    {"|d|day|days|", 86400 * NS_PER_S},
    {NULL, 0},
};

static const struct unit *find_unit(const struct unit *units, const char *name)
{
    char barred[16];

    if (strchr(name, '|') || snprintf(barred, sizeof(barred), "|%s|", name) >= (int)sizeof(barred))
        return NULL;
    while (units->names && !strcasestr(units->names, barred))
        units++;
    return units->names ? units : NULL;
}

static bool read_digits(const char *digits, size_t count, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, digits[i] - '0', value))
            return false;
    return true;
}

/* 0.DIGITS times `scale`, rounded down. Working from the last digit makes it exact at any length.
 */
static uint64_t scale_fraction(const char *digits, size_t count, uint64_t scale)
{
    uint64_t value = 0;
    while (count--)
        value = (value + (uint64_t)(digits[count] - '0') * scale) / 10;
    return value;
}

static int parse_quantity(const char *text, const struct unit *units, uint64_t max, uint64_t *out)
{
    size_t whole_digits = strspn(text, DIGITS);
    bool has_point = text[whole_digits] == '.';
    const char *fraction = text + whole_digits + has_point;
    size_t fraction_digits = strspn(fraction, DIGITS);
    if (has_point ? !fraction_digits : !whole_digits)
        return -EINVAL;

    const char *name = fraction + fraction_digits;
    if (name[0] == ' ' && name[1])
        name++;
    const struct unit *unit = find_unit(units, name);
    if (!unit || (has_point && unit->scale == 1))
        return -EINVAL;

    uint64_t value;
    if (!read_digits(text, whole_digits, &value) ||
        __builtin_mul_overflow(value, unit->scale, &value) ||
        __builtin_add_overflow(value, scale_fraction(fraction, fraction_digits, unit->scale),
                               &value) ||
        value > max)
        return -ERANGE;
    *out = value;
    return 0;
}

int parse_number(const char *text, uint64_t *out)
{
    static const struct unit none[] = {{"||", 1}, {NULL, 0}};
    return parse_quantity(text, none, UINT64_MAX, out);
}

int parse_percent(const char *text, uint64_t *out)
{
    static const struct unit units[] = {{"||%|", PERCENT}, {NULL, 0}};
    return parse_quantity(text, units, UINT64_MAX, out);
}

int parse_count(const char *text, uint64_t *out)
{
    return parse_quantity(text, count_units, UINT64_MAX, out);
}

int parse_size(const char *text, uint64_t *out)
{
    return parse_quantity(text, size_units, UINT64_MAX, out);
}

int parse_time(const char *text, uint64_t *out)
{
    uint64_t sum = 0;

    /* A term ends where the next number starts. Only a term that stands alone may lack a unit. */
    for (const char *term = text;;) {
        size_t number = strspn(term, DIGITS "."), unit = strcspn(term + number, DIGITS ".");
        const char *next = term + number + unit;
        size_t space = *next && unit && next[-1] == ' ';
        char *copy = text_format("%.*s", (int)(number + unit - space), term);
        uint64_t ns;
        int result = unit == space && (term != text || *next)
                         ? -EINVAL
                         : parse_quantity(copy, time_units, MAX_TIME_NS - sum, &ns);

        free(copy);
        if (result)
            return result;
        sum += ns;
        if (!*next)
            break;
        term = next;
    }
    *out = sum;
    return 0;
}

/* Passes over one character, if it is among `choices`. */
static bool take(const char **text, const char *choices)
{
    if (!**text || !strchr(choices, **text))
        return false;
    (*text)++;
    return true;
}

static bool take_field(const char **text, size_t width, int max, int *field)
{
    uint64_t value;
    if (strspn(*text, DIGITS) < width || !read_digits(*text, width, &value) ||
        value > (uint64_t)max)
        return false;
    *text += width;
    *field = (int)value;
    return true;
}

/* Passes over the separator before a field. ISO 8601's basic format has none. */
static bool take_separator(const char **text, const char *separator, bool basic)
{
    return basic ? strspn(*text, DIGITS) > 0 : take(text, separator);
}

static bool take_date(const char **text, bool basic, struct tm *fields)
{
    if (!take_field(text, 4, 9999, &fields->tm_year) || !take_separator(text, "-", basic) ||
        !take_field(text, 2, 12, &fields->tm_mon) || !take_separator(text, "-", basic) ||
        !take_field(text, 2, 31, &fields->tm_mday))
        return false;
    fields->tm_year -= 1900;
    fields->tm_mon--;
    /* timegm turns 30 February into a day of March. */
    struct tm normal = *fields;
    timegm(&normal);
    return normal.tm_mon == fields->tm_mon;
}

static bool take_clock(const char **text, bool basic, struct tm *fields, uint64_t *ns)
{
    if (!take_field(text, 2, 23, &fields->tm_hour) || !take_separator(text, ":", basic) ||
        !take_field(text, 2, 59, &fields->tm_min))
        return false;
    if (!take_separator(text, ":", basic))
        return true;
    if (!take_field(text, 2, 60, &fields->tm_sec))
        return false;
    if (!take(text, ".,"))
        return true;
    size_t digits = strspn(*text, DIGITS);
    *ns = scale_fraction(*text, digits, NS_PER_S);
    *text += digits;
    return digits > 0;
}

static bool take_zone(const char **text, int *seconds_east)
{
    take(text, " ");
    if (!strcasecmp(*text, "UTC") || !strcasecmp(*text, "Z")) {
        *text += strlen(*text);
        return true;
    }
    int sign = **text == '-' ? -1 : 1;
    int hours;
    int minutes = 0;
    if (!take(text, "+-") || !take_field(text, 2, 23, &hours) ||
        ((take(text, ":") || **text) && !take_field(text, 2, 59, &minutes)))
        return false;
    *seconds_east = sign * (hours * 60 + minutes) * 60;
    return true;
}

static int parse_date_time(const char *text, bool basic, uint64_t *out)
{
    struct tm fields = {.tm_isdst = -1};
    uint64_t ns = 0;
    if (!take_date(&text, basic, &fields) ||
        (*text && (!take(&text, "Tt ") || !take_clock(&text, basic, &fields, &ns))))
        return -EINVAL;
    bool local = !*text;
    int seconds_east = 0;
    if (!local && (!take_zone(&text, &seconds_east) || *text))
        return -EINVAL;
    time_t seconds = local ? mktime(&fields) : timegm(&fields) - seconds_east;
    if (seconds < 0 || (uint64_t)seconds >= INT64_MAX / NS_PER_S)
        return -ERANGE;
    *out = (uint64_t)seconds * NS_PER_S + ns;
    return 0;
}

int parse_moment(const char *text, struct moment *out)
{
    size_t digits = strspn(text, DIGITS);
    bool basic = digits == 8 && text[8] == 'T';
    bool is_date = basic || (digits == 4 && text[4] == '-');
    uint64_t ns;
    int result = is_date ? parse_date_time(text, basic, &ns) : parse_time(text, &ns);
    if (result == 0)
        *out = (struct moment){is_date ? MOMENT_ABSOLUTE : MOMENT_RELATIVE, ns};
    return result;
}
