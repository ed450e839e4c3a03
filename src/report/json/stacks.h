/* A profile's stacks and totals, as fields of the open object. */
#pragma once

#include "report/json/fields.h"

void json_put_totals(struct json *json, const struct profile *profile);
void json_put_suppressed(struct json *json, const char *key, const struct profile *profile);
/* Each stack's `shared` outermost calls are left out. `top` is 0 for all. */
void json_put_stacks(struct json *json, const char *key, const struct profile *profile,
                     unsigned top, size_t shared);
