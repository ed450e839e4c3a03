/* One report while it is being printed, and its sections. */
#pragma once

#include "base/terminal.h"
#include "report/answer.h"

struct report {
    FILE *out;
    const struct palette *palette;
    const struct aggregator *aggregator;
    const struct suppressions *suppressions; /* or NULL */
    enum period period;
    unsigned top;
    bool brief;         /* a line for each stack */
    size_t shared;      /* outermost calls that were printed once for all stacks */
    struct table shown; /* a stack's address to the number that it was printed under */
    struct calls calls; /* scratch */
};

static inline const struct figures *figures_of(const struct report *report)
{
    return &report->aggregator->all.over[report->period];
}

/* Starts a section. The caller ends the line. */
static inline void report_title(const struct report *report, const char *title)
{
    fprintf(report->out, "\n%s%s:%s", report->palette->heading, title, report->palette->plain);
}

/* Ends the heading that the caller began, and goes on with whole lines. */
void overview_print(const struct report *report);
/* " in 3 blocks", or as much of it as an estimate supports. */
void overview_print_blocks(FILE *out, struct quantity amount, const char *noun);

void stacks_print_profile(struct report *report, const char *title, const struct profile *profile);
/* An entry of a list is the stack's number, the caller's words, and the stack. The first tells
 * whether the stack was printed before, for the second. */
bool stacks_print_number(struct report *report, const struct stack *stack);
void stacks_print_calls(struct report *report, const struct stack *stack, bool repeated);
/* Prints the calls that these profiles share, and leaves them out of the stacks from then on. */
void stacks_print_shared(struct report *report, const struct profile *profiles, size_t count);
unsigned stacks_brief_top(const struct report *report);

/* These print nothing when there is nothing to say. */
void marks_print(struct report *report, enum period period);
void sizes_print(const struct report *report);
/* `scope` is NULL for all. */
void scopes_print_totals(const struct report *report, const char *scope);
void scopes_print_worst(const struct report *report, const char *scope);

/* What a snapshot was taken for. */
void marks_print_cause(FILE *out, const struct mark *mark);
