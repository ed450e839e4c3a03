/* The words of the leaks view. */
#pragma once

#include "base/units.h"
#include "report/text/printer.h"

#define SUSPECT_INDENT "      "

/* Ends the view's heading, and says what the search could not see. */
void suspects_print_verdict(FILE *out, const struct profile *profile);
struct words suspect_words_rate(const struct suspicion *suspicion); /* +1.50 MiB/s; ~1.5 MiB/s */
/* These two print part of a line. */
void suspect_print_cause(const struct report *report, const struct profile_entry *entry);
void suspect_print_growth(FILE *out, const struct profile_entry *entry);
/* Whole lines, for an entry that is the sum of `stacks`. */
void suspect_print_evidence(const struct report *report, const struct profile_entry *entry,
                            size_t stacks);
