/* Adds epochs to an aggregator. */
#pragma once

#include "analysis/aggregator/aggregator.h"

/* Epochs come in order from the first, whatever the filter, with their definitions already in the
 * catalog. Returns -EINVAL if one refers to a process, stack or scope that is not there. */
int aggregator_add(struct aggregator *aggregator, const struct epoch *epoch);
/* Takes only the deaths among an epoch's marks, for one that lies beyond the filter's end. */
void aggregator_add_deaths(struct aggregator *aggregator, const struct epoch *epoch);
/* Takes only the scans of an epoch, as if they were selected, for those that --keep has left of the
 * dropped time. Each of its processes has one. It follows the base epoch. */
int aggregator_add_scans(struct aggregator *aggregator, const struct epoch *epoch);
