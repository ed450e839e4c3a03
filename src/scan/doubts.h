/* Decides which lost blocks are certainly lost, and says why the others are not. */
#pragma once

#include "model/scan.h"
#include "scan/reading.h"

/* Sets BLOCK_DOUBTFUL, and adds the notes. `runtime` is the name of a managed one, or NULL. */
void doubts_apply(struct heap_reading *reading, const char *runtime, struct scan_summary *summary);
