/* Formats for other programs: see docs/reference/formats.md. Write errors stay in the stream. */
#pragma once

#include "report/answer.h"

/* One interval of one pid, or of all processes. */
struct interval_row {
    const struct aggregator *aggregator;
    const struct process_totals *totals;
    uint64_t start_unix_ns;
    unsigned top;                            /* stacks in each list, 0 for all */
    const struct suppressions *suppressions; /* or NULL */
};

void csv_write_header(FILE *out);
void csv_write_row(FILE *out, const struct interval_row *row);
void json_write_row(FILE *out, const struct interval_row *row);

void folded_write(FILE *out, const struct answer *answer);
void svg_write(FILE *out, const struct answer *answer);
/* For a profile of another period than the selected one. */
void svg_write_period(FILE *out, const struct answer *answer, enum period period);
void json_write_answer(FILE *out, const struct answer *answer);
