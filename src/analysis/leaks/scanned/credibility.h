/* Whether a stack's witnesses speak for growth. A leak takes over the addresses that other stacks
 * free, and now and then their contents too, and a cache can share its kind with what grows. */
#pragma once

#include "analysis/leaks/scanned/growth.h"

/* What the next function needs to know of each stack in the last scan. The caller frees the table.
 */
struct table standings_of(const struct scanned_growth *growth);
bool witness_is_credible(const struct table *standings, const struct scanned_witness *witness);
