/* One report while its sections are being printed. */
#pragma once

#include "analysis/report_input.h"
#include "base/terminal.h"
#include "report/text/excerpt.h"

struct report {
    FILE *out;
    struct excerpt *excerpt; /* that `out` goes into, if the report is a short one; or NULL */
    size_t width;
    const struct palette *palette;
    const struct aggregator *aggregator;
    const struct suppressions *suppressions; /* or NULL */
    const struct selection *selection; /* NULL in a trace, which has a section for each view */
    enum period period;
    unsigned top;
    bool of_scan;       /* its view has the blocks from before the trace too */
    size_t shared;      /* outermost calls that were printed once for all stacks */
    struct table shown; /* a stack's address to the number that it was printed under */
    struct table own;   /* a call to whether it is the program's own */
    struct calls calls; /* scratch */
};

static inline const struct period_figures *figures_of(const struct report *report)
{
    return &report->aggregator->all.over[report->period];
}

/* In a short report, what follows is printed only if there is room for its rank. */
static inline void report_piece(const struct report *report, enum rank rank)
{
    if (report->excerpt)
        excerpt_start_piece(report->excerpt, rank, 0);
}

/* Comes before each entry of a list. The first shares the piece of the list's heading. */
static inline void report_next_piece(const struct report *report, enum rank rank, size_t place)
{
    if (report->excerpt && place)
        excerpt_start_piece(report->excerpt, rank, place);
}

/* Starts a section. The caller ends the line. */
static inline void report_title(const struct report *report, const char *title)
{
    fprintf(report->out, "\n%s%s:%s", report->palette->heading, title, report->palette->plain);
}
