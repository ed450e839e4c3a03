/* Decides for each block whether it is held, and by what, or lost. */
#pragma once

#include "scan/reading.h"

/* The graph has its blocks, which were walked after the process had used `cpu_ns`. Afterwards, a
 * block that is not BLOCK_HELD is lost, unless the image has ended. */
void reach_decide(struct heap_reading *reading, uint64_t cpu_ns, const char **stage);
