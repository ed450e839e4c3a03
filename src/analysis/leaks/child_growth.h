/* Whether a descendant that was not traced grows. Only its memory is known, and not the cause. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "model/diagnosis.h"

struct child_growth {
    const struct child_history *fastest; /* or NULL; it holds until the next epoch */
    double rate;                         /* its own, in bytes a second */
    unsigned growing;
};

/* Of the descendants of a traced pid, or with 0 of all. */
struct child_growth child_growth_of(const struct aggregator *aggregator, int32_t pid);
/* Makes the diagnosis that of the fastest child, if that grows faster than what was traced. */
void child_growth_diagnose(const struct aggregator *aggregator, int32_t pid,
                           struct diagnosis *diagnosis);
