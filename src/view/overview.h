/* The lines that open every report. */
#ifndef MEMTRACE_VIEW_OVERVIEW_H
#define MEMTRACE_VIEW_OVERVIEW_H

#include "view.h"

struct report {
    FILE *out;
    const struct ledger *ledger;
    enum period period;
    unsigned top;
    bool brief;         /* a line for each stack */
    struct table shown; /* a stack's index to the number that it was printed under */
};

static inline const struct figures *figures_of(const struct report *report)
{
    return &report->ledger->all.over[report->period];
}

/* Ends the heading that the caller began, and goes on with whole lines. */
void overview_print(const struct report *report);
/* " in 3 blocks", or as much of it as an estimate supports. */
void overview_print_blocks(FILE *out, struct quantity amount, const char *noun);

#endif
