/* The lists of a JSON document. Most are written item by item, since all of them as JSON values
 * could take gigabytes. Each `write_` but the first adds fields to an open object. */
#pragma once

#include "analysis/profile/profile.h"
#include "report/json/fields.h"

/* Writes an object but for its closing brace, and releases it. */
void write_opening(FILE *out, json_t *object);
/* Releases the item, and counts it. */
void write_item(FILE *out, json_t *item, size_t *count);

void set_amount(json_t *object, enum source source, struct quantity amount);
void set_owner(json_t *object, const struct process_definition *process);
/* What a profile's stacks come to, and what was suppressed. */
void set_totals(json_t *object, const struct profile *profile);
void set_suppressed(json_t *object, const char *key, const struct profile *profile);
void set_frames(json_t *object, const char *key, const struct catalog *catalog,
                const struct calls *calls);
/* Each stack's `shared` outermost calls are left out. `top` is 0 for all. */
void write_stacks(FILE *out, const char *key, const struct profile *profile, unsigned top,
                  size_t shared);

json_t *mark_new(const struct aggregator *aggregator, const struct noted_mark *noted);
/* `pid` is 0 and `scope` NULL for all. */
void write_marks(FILE *out, const struct aggregator *aggregator, enum period period, int32_t pid);
void write_scopes(FILE *out, const struct aggregator *aggregator, enum period period, int32_t pid,
                  const char *scope);
/* `pid` is 0 for all. */
void set_deaths(json_t *object, const struct deaths *deaths, int32_t pid);
void set_sizes(json_t *object, const struct size_histogram *sizes);
