/* Gives a scan the blocks whose allocations the probes saw. The slow parts, which are reading the
 * kernel's block table and the survivors' memory, run on the thread that scans. */
#pragma once

#include "model/traced_blocks.h"
#include "trace/capture/scan_link.h"

/* Adds the blocks of the process being scanned that have been in use since before that time of
 * `clock_now_ns`, which is after `scan_link_begin`. `proceed` comes between batches. It may sleep,
 * and returns false to stop. */
void gather_traced_blocks(struct scan_link *link, uint64_t before_ns,
                          bool (*proceed)(void *context), void *context, struct traced_blocks *out);
