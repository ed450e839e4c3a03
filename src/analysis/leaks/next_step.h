/* What to run after a diagnosis: whatever answers the first question that it leaves open. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/leaks/verdict.h"
#include "analysis/sums/profile_entry.h"

struct next_step {
    const char *purpose; /* a sentence, or NULL */
    char *command;       /* for the caller to free, or NULL */
    const char *view;    /* that the command reports, or NULL */
};

/* `lead` is the suspect that the diagnosis names, or NULL. */
struct next_step next_step_of(const struct aggregator *aggregator, const struct verdict *verdict,
                              const struct profile_entry *lead);
