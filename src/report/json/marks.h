/* Marks, deaths, scopes and sizes, as fields of the open object. `pid` is 0 and `scope` NULL for
 * all. */
#pragma once

#include "report/json/fields.h"

/* Null for no mark. */
void json_put_mark(struct json *json, const char *key, const struct aggregator *aggregator,
                   const struct noted_mark *noted);
void json_put_marks(struct json *json, const struct aggregator *aggregator, enum period period,
                    int32_t pid);
void json_put_deaths(struct json *json, const struct deaths *deaths, int32_t pid);
void json_put_call_figures(struct json *json, const struct call_figures *figures);
/* As items of the open list. */
void json_put_worst_calls(struct json *json, const struct worst_calls *worst);
void json_put_scopes(struct json *json, const struct aggregator *aggregator, enum period period,
                     int32_t pid, const char *scope);
void json_put_sizes(struct json *json, const struct size_histogram *sizes);
