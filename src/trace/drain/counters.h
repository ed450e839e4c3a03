/* Drains the kernel's maps of counters into the counts of epochs. */
#pragma once

#include "trace/drain/process_epochs.h"

/* Reads the maps for the first epoch, and takes a later one from what that has set aside. Handles
 * events meanwhile. */
int counters_drain(struct epoch_batch *batch);
void counters_finish(struct epoch_batch *batch);
