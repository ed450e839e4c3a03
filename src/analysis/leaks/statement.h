/* Puts a verdict into the sentences that people read: how fast memory grows, the cause, where, how
 * sure that is, and what to run next. */
#pragma once

#include "analysis/leaks/leaks.h"
#include "analysis/leaks/sites.h"

struct statement_input {
    const struct aggregator *aggregator;
    const struct verdict *verdict;
    const struct leak_search *search;
    struct entry_run suspects; /* those that are shown, in their order */
    bool incomplete;           /* some calls went unseen */
};

/* The caller ends with `diagnosis_clear`. */
struct diagnosis statement_of(const struct statement_input *input);
