/* Reports for people. Write errors stay in the stream, for the caller to find as it flushes. */
#pragma once

#include "analysis/report_input.h"

/* Of the interval that the aggregator's latest epoch ended. `row` is that of all processes. */
void report_interval(FILE *out, const struct interval_row *row);
/* Of the whole run, whose last row that is. `recording` is its path, or NULL. It leaves the
 * diagnosis to the caller, which has messages to print before that. */
void report_summary(FILE *out, const struct interval_row *row, const char *recording);
void report_selection(FILE *out, const struct report_input *input);
/* Ends a trace or a report, for the stacks that `request` selects. `out` is NULL for a message on
 * stderr. After a leak check that `has_failed` it speaks only of growth, since a leak need not
 * grow. */
void report_diagnosis(FILE *out, const struct aggregator *aggregator,
                      const struct profile_request *request, bool has_failed);
