/* Gives survivors the sizes that scans have measured, before their epoch is stored. Every format
 * then has the same live heap, and none needs to know how it was measured. */
#pragma once

#include "analysis/aggregator/aggregator.h"

/* The epoch has been named, and is the next that the aggregator gets. Its scans enter the
 * aggregator's histories here already. */
void survivors_rescale(struct aggregator *aggregator, struct epoch *epoch);
