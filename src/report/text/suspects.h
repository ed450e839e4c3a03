/* The words of the leaks view. */
#pragma once

#include "report/text/printer.h"

/* Ends the view's heading, and says what the search could not see. */
void suspects_print_verdict(FILE *out, const struct profile *profile);
/* Whole lines, for a short report. */
void suspect_print_short(struct report *report, const struct profile_entry *entry);
/* Part of a line. */
void suspect_print_growth(FILE *out, const struct profile_entry *entry);
/* Whole lines, for an entry that is the sum of `stacks`. */
void suspect_print_evidence(const struct report *report, const struct profile_entry *entry,
                            size_t stacks);
