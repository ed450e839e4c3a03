/* Decides which lost blocks are certainly lost, and says why the others are not. */
#pragma once

#include "model/scan.h"
#include "scan/reading.h"

/* A word below a stack pointer may be the copy of a hidden register, and more often is the last
 * trace of a lost block. This takes back its offer where the block is of a kind that is being lost,
 * and leaves the block doubtful. */
void doubts_drop_leftovers(struct heap_reading *reading);
/* Sets BLOCK_DOUBTFUL, and adds the notes. `runtime` is the name of a managed one, or NULL. */
void doubts_apply(struct heap_reading *reading, const char *runtime, struct scan_summary *summary);
