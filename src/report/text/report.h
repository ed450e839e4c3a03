/* Reports for people. Write errors stay in the stream, for the caller to find as it flushes. */
#pragma once

#include "analysis/answer.h"

struct report_style {
    unsigned top;                            /* stacks to show, 0 for all */
    const struct suppressions *suppressions; /* or NULL */
};

/* Of the interval that the aggregator's latest epoch ended. */
void report_interval(FILE *out, const struct aggregator *aggregator, uint64_t start_unix_ns,
                     struct report_style style);
/* `recording` is its path, or NULL. */
void report_summary(FILE *out, const struct aggregator *aggregator, const char *recording,
                    struct report_style style);
void report_answer(FILE *out, const struct answer *answer);
