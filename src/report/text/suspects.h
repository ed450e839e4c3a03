/* The words of the leaks view. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/units.h"

#include <stdio.h>

struct sentences {
    struct words items[4];
    size_t count;
};

/* What the search could have seen, had there been a leak. */
struct sentences suspects_smallest_leaks(const struct leak_search *search);
/* Ends the view's heading, and says what the search could not see or explain. */
void suspects_print_verdict(FILE *out, const struct profile *profile);
/* Part of a line. */
void suspect_print_growth(FILE *out, const struct profile_entry *entry);
/* Whole lines, for an entry that is the sum of `stacks`. */
void suspect_print_evidence(FILE *out, const struct profile_entry *entry, size_t stacks);
