/* Reports for people. Write errors stay in the stream, for the caller to find as it flushes. */
#pragma once

#include "analysis/answer.h"

/* Of the interval that the aggregator's latest epoch ended. `row` is that of all processes. */
void report_interval(FILE *out, const struct interval_row *row);
/* Of the whole run, whose last row that is. `recording` is its path, or NULL. */
void report_summary(FILE *out, const struct interval_row *row, const char *recording);
void report_answer(FILE *out, const struct answer *answer);
