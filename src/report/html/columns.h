/* The bulk of a page's data, by column: that compresses well, and is quick to parse. */
#pragma once

#include "analysis/profile/profile.h"
#include "report/html/stack_rows.h"
#include "report/html/time_buckets.h"
#include "report/json/writer.h"

/* NULL gives "", which spares the script a second type. */
void columns_put_text(struct json *json, const char *key, const char *text);
/* Their readers are the types of these names in data.js. */
void columns_put_quantity(struct json *json, const char *key, struct quantity quantity);
void columns_write_buckets(struct json *json, const char *key, const struct time_buckets *buckets);
/* Writes the fields of a `Whole`, and gives its stacks rows. */
void columns_write_profile(struct json *json, const struct profile *profile,
                           struct stack_rows *rows);
/* Writes `rows`, `calls` and `names`. `suppressions` may be NULL. */
void columns_write_rows(struct json *json, const struct stack_rows *rows,
                        const struct suppressions *suppressions);
