/* Adds up the views of scans. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/sums/sums.h"

/* Fills in the entries from each pid's last scan that is deep enough for the view. */
void scan_sum(const struct aggregator *aggregator, struct profile_sums *sums);
