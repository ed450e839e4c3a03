/* Cuts the selected time into slices, and merges them in every history that an aggregator has. */
#pragma once

#include "analysis/aggregator/aggregator.h"

/* Extends the slices by a selected epoch. A stopped one joins the last, and takes no time. */
void slicing_advance(struct aggregator *aggregator, const struct epoch *epoch, bool stopped);
/* Notes how many survivors each of a heap's stacks has after a selected epoch. */
void slicing_note_survivors(struct aggregator *aggregator, const struct process_heap *heap);
/* Drops the slices that ended by `ns`, but for the last. */
void slicing_forget(struct aggregator *aggregator, uint64_t ns);
