/* Adds up the views of scans. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/sums/sums.h"

/* What is not among the entries. */
struct scan_rest {
    struct quantity suppressed;
    size_t suppressed_stacks;
    bool has_scan;   /* that is deep enough for the view */
    bool is_partial; /* some of the heap could not be read */
};

/* Fills in the entries from each pid's last scan that is deep enough for the view. A suppression
 * can match a block's stack, label or holder, whichever of them the view shows. */
struct scan_rest scan_sum(const struct aggregator *aggregator, struct profile_sums *sums);
