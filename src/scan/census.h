/* The census: the blocks in use by size, and the parts of RSS and swap. */
#pragma once

#include "scan/sums.h"
#include "scan/walks.h"

/* Fills the summary up to SCAN_CENSUS, and `sums`. It also lists the blocks in the graph, and
 * returns whether it did, unless there are more than `most_blocks`. */
bool census_take(struct process_image *image, struct walks *walks, struct graph *graph,
                 uint64_t most_blocks, struct scan_sums *sums, struct scan_summary *summary);
