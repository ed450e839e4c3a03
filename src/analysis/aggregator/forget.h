/* Takes what no kept epoch needs out of an aggregator. It visits all that the aggregator holds, so
 * it is for now and then. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "model/forgotten.h"

/* Lists the processes that ended up to `out->horizon` with their stacks, and the retired stacks
 * that hold nothing and have not changed since. It also lists the old scans that stay. */
void aggregator_find_stale(const struct aggregator *aggregator, struct forgotten *out);
/* Follows `catalog_forget`. The totals of the run stay, but for what those processes held. The
 * search for leaks starts from about `horizon_ns`. */
void aggregator_forget(struct aggregator *aggregator, const struct forgotten *forgotten,
                       uint64_t horizon_ns);
