/* Keeps an aggregator's marks. */
#pragma once

#include "analysis/aggregator/aggregator.h"

/* Follows the epoch's counts. */
void marks_add(struct aggregator *aggregator, const struct epoch *epoch);
/* Drops so many of the oldest. */
void marks_drop(struct aggregator *aggregator, size_t count);
void marks_drop_until(struct aggregator *aggregator, uint32_t epoch);
/* Keeps to `most_marks`. */
void marks_trim(struct aggregator *aggregator);
