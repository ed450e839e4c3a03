/* Whether a stack's witnesses speak for growth. A leak takes over the addresses that other stacks
 * free, and now and then their contents too, and a cache can share its kind with what grows. */
#pragma once

#include "analysis/leaks/scanned/growth.h"

/* What the next functions need to know of each stack in the last scan. The caller frees the table.
 */
struct table standings_of(const struct scanned_growth *growth);
/* Whether it has so many witnesses that last, or frees so little, that they are no coincidence. */
bool stack_is_beyond_doubt(const struct table *standings, uint32_t stack);
/* `kind` is the witness's in the last scan, or NULL. */
bool witness_is_credible(const struct table *standings, const struct scanned_witness *witness,
                         const struct scanned_kind *kind);
