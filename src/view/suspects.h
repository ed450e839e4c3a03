/* The words of the leaks view. */
#ifndef MEMTRACE_VIEW_SUSPECTS_H
#define MEMTRACE_VIEW_SUSPECTS_H

#include "profile.h"

/* Ends the view's heading, and says what the search could not see or explain. */
void suspects_print_verdict(FILE *out, const struct profile *profile);
/* Part of a line. */
void suspect_print_growth(FILE *out, const struct profile_entry *entry);
/* Whole lines. */
void suspect_print_evidence(FILE *out, const struct profile_entry *entry);

#endif
