#include "report/json/writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct deferred_range {
    const char *key;
    struct range range;
    unsigned depth; /* of its object */
    bool real;
};

static void put(struct json *json, const char *key, const char *value)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    if (key) {
        putc_unlocked('"', json->out);
        fputs_unlocked(key, json->out);
        fputs_unlocked("\":", json->out);
    }
    for (; *value; value++)
        putc_unlocked(*value, json->out);
    json->needs_comma = true;
}

void json_begin(struct json *json, const char *key, char bracket)
{
    put(json, key, (char[]){bracket, '\0'});
    json->needs_comma = false;
    json->depth++;
}

bool json_begin_known(struct json *json, const char *key, bool known)
{
    if (known)
        json_begin(json, key, '{');
    else
        json_put_null(json, key);
    return known;
}

static void put_bound(struct json *json, const char *key, double bound, double (*rounding)(double))
{
    if (rounding)
        json_put_int(json, key, whole_number(rounding(bound)));
    else
        json_put_real(json, key, bound);
}

void json_end(struct json *json, char bracket)
{
    size_t first = array_count_while(item, &json->ranges, item->depth < json->depth);

    if (first < json->ranges.count) {
        json_begin(json, "ranges", '{');
        for (size_t i = first; i < json->ranges.count; i++) {
            const struct deferred_range *item = &json->ranges.items[i];

            json_begin(json, item->key, '{');
            put_bound(json, "low", item->range.low, item->real ? NULL : floor);
            put_bound(json, "high", item->range.high, item->real ? NULL : ceil);
            json_end(json, '}');
        }
        json_end(json, '}');
        json->ranges.count = first;
    }
    putc_unlocked(bracket, json->out);
    json->needs_comma = true;
    if (!--json->depth)
        array_free(&json->ranges);
}

void json_put_range(struct json *json, const char *key, struct range range, bool real)
{
    *array_add(&json->ranges) = (struct deferred_range){key, range, json->depth, real};
}

bool json_has_ranges(const struct json *json)
{
    return json->ranges.count && json->ranges.items[json->ranges.count - 1].depth == json->depth;
}

void json_put_null(struct json *json, const char *key)
{
    put(json, key, "null");
}

void json_put_flag(struct json *json, const char *key, bool flag)
{
    put(json, key, flag ? "true" : "false");
}

/* A page has millions of these, and printf would take most of the export's time. */
void json_put_int(struct json *json, const char *key, int64_t value)
{
    char digits[24] = "", *start = digits + sizeof(digits) - 1;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--start = '-';
    put(json, key, start);
}

void json_put_known(struct json *json, const char *key, int64_t value, bool known)
{
    if (known)
        json_put_int(json, key, value);
    else
        json_put_null(json, key);
}

void json_put_real(struct json *json, const char *key, double value)
{
    char text[32];

    snprintf(text, sizeof(text), "%.6g", value);
    put(json, key, isfinite(value) ? text : "null");
    if (isfinite(value) && !strpbrk(text, ".e"))
        fputs_unlocked(".0", json->out);
}

void json_put_number(struct json *json, const char *key, double value)
{
    if (!isfinite(value) || (fabs(value) < 0x1p53 && value == trunc(value))) {
        json_put_int(json, key, isfinite(value) ? (int64_t)value : 0);
        return;
    }
    put(json, key, "");
    fprintf(json->out, "%.10g", value);
}

void json_put_text(struct json *json, const char *key, const char *text)
{
    if (!text) {
        json_put_null(json, key);
        return;
    }

    char *printable = text_printable(text);
    put(json, key, "\"");
    for (const char *next = printable; *next; next++) {
        if (*next == '"' || *next == '\\')
            putc_unlocked('\\', json->out);
        putc_unlocked(*next, json->out);
    }
    putc_unlocked('"', json->out);
    free(printable);
}
