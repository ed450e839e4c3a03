/* Reports for people. Write errors stay in the stream, for the caller to find as it flushes. */
#pragma once

#include "analysis/report_input.h"

/* Of the interval that the aggregator's latest epoch ended. `row` is that of all processes. */
void report_interval(FILE *out, const struct interval_row *row);
/* Of the whole run, whose last row that is. `recording` is its path, or NULL. */
void report_summary(FILE *out, const struct interval_row *row, const char *recording);
void report_selection(FILE *out, const struct report_input *input);
