/* The bulk of a page's data, by column: that compresses well, and is quick to parse. */
#pragma once

#include "report/html/rows.h"
#include "report/html/time_buckets.h"
#include "report/json/writer.h"

/* Their readers are the types of these names in data.js. */
void columns_write_annals(struct scribe *scribe, const char *key, const struct annals *annals);
/* Writes the fields of a `Whole`, and gives its stacks rows. */
void columns_write_profile(struct scribe *scribe, const struct profile *profile, struct rows *rows);
/* Writes `rows`, `calls` and `names`. `suppressions` may be NULL. */
void columns_write_rows(struct scribe *scribe, const struct rows *rows,
                        const struct suppressions *suppressions);
