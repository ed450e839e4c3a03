/* One report while its sections are being printed. */
#pragma once

#include "analysis/report_input.h"
#include "base/terminal.h"

struct report {
    FILE *out;
    const struct palette *palette;
    const struct aggregator *aggregator;
    const struct suppressions *suppressions; /* or NULL */
    enum period period;
    unsigned top;
    bool of_scan;       /* its view has the blocks from before the trace too */
    bool brief;         /* a line for each stack */
    size_t shared;      /* outermost calls that were printed once for all stacks */
    struct table shown; /* a stack's address to the number that it was printed under */
    struct calls calls; /* scratch */
};

static inline const struct period_figures *figures_of(const struct report *report)
{
    return &report->aggregator->all.over[report->period];
}

/* Starts a section. The caller ends the line. */
static inline void report_title(const struct report *report, const char *title)
{
    fprintf(report->out, "\n%s%s:%s", report->palette->heading, title, report->palette->plain);
}
