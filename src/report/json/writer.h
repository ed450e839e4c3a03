/* Writes JSON as it goes, since a tree of all a report's values could take gigabytes. `key` is NULL
 * within a list. Write errors stay in the stream. */
#pragma once

#include "model/quantity.h"

#include <stdio.h>

/* Set `out` and leave the rest zero. */
struct json {
    FILE *out;
    bool needs_comma;
    unsigned depth;
    ARRAY(struct deferred_range) ranges;
};

/* `bracket` is one of `{[` and then of `}]`, or a quote around nothing but numbers. */
void json_begin(struct json *json, const char *key, char bracket);
/* Begins an object if it is known, and otherwise puts null. Returns `known`. */
bool json_begin_known(struct json *json, const char *key, bool known);
void json_end(struct json *json, char bracket);
void json_put_null(struct json *json, const char *key);
void json_put_flag(struct json *json, const char *key, bool flag);
void json_put_int(struct json *json, const char *key, int64_t value);
/* Null unless it is known. */
void json_put_known(struct json *json, const char *key, int64_t value, bool known);
/* Six digits, in a form that no reader takes for an integer; null if it is not finite. */
void json_put_real(struct json *json, const char *key, double value);
/* For JavaScript, which has one type of number: ten digits, or 0 if it is not finite. */
void json_put_number(struct json *json, const char *key, double value);
/* Takes any bytes, and writes them as `text_printable` shows them. NULL gives null. */
void json_put_text(struct json *json, const char *key, const char *text);
/* Adds to the field `ranges` that the open object gets at its end. `key` must last until then.
 * Unless the bounds are `real`, they are rounded outwards. */
void json_put_range(struct json *json, const char *key, struct range range, bool real);
bool json_has_ranges(const struct json *json);
