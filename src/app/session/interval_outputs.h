/* The outputs that get a row for each interval: --json and --csv. */
#pragma once

#include "analysis/report_input.h"
#include "base/output.h"

struct series {
    void (*header)(FILE *out); /* or NULL */
    void (*row)(FILE *out, const struct interval_row *row);
    const struct series *sibling; /* whose files this one must leave alone */

    const char *pattern;  /* NULL when it was not asked for */
    struct table outputs; /* pid, or 0 for the sum, to struct output */
    struct table closed;  /* pid to how many files it has had */
};

/* The first three fields are set. It borrows the pattern. Close it whatever the result. */
int series_open(struct series *series, const char *pattern, struct error *error);
int series_start(struct series *series, struct error *error);
/* `sum` is the row of all processes together. */
int series_write(struct series *series, const struct interval_row *sum, struct error *error);
/* With `discard`, removes the files that it created. */
void series_close(struct series *series, bool discard);
