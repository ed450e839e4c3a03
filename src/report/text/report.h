/* Reports for people. Write errors stay in the stream, for the caller to find as it flushes. */
#pragma once

#include "analysis/report_input.h"

/* Of the interval that the aggregator's latest epoch ended. `row` is that of all processes. */
void report_interval(FILE *out, const struct interval_row *row);
/* Of the whole run, whose last row that is. `recording` is its path, or NULL. */
void report_summary(FILE *out, const struct interval_row *row, const char *recording);
void report_selection(FILE *out, const struct report_input *input);

/* These print the diagnosis, which follows those two and any leak check. After a check that
 * `has_failed` they speak only of growth, since a leak need not grow. For a trace without reports,
 * `out` is NULL and a verdict becomes a message. */
void report_end_trace(FILE *out, const struct aggregator *aggregator,
                      const struct suppressions *suppressions, bool has_failed);
void report_end_selection(FILE *out, const struct report_input *input, bool has_failed);
