/* The kernel's table of live blocks. A hash map pays for all its buckets up front, so a table that
 * may stay small begins as a small map, and gets further ones as it fills. No block ever moves. */
#pragma once

#include "trace/kernel/maps.h"

/* Adds a map if BPF has asked for one. Another thread does it, since it waits for an RCU grace
 * period, and the guard would take the probes out if we were so late with the budget. */
void block_tables_grow(struct kernel *kernel);
/* As map_scan_run, over all the maps. `between` is required. */
int block_tables_scan(const struct kernel *kernel, const struct map_scan *scan);
