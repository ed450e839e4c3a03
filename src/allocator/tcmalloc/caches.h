/* Lists the free blocks that tcmalloc keeps outside their spans: in the threads' caches, and in the
 * transfer caches between those and the spans. */
#pragma once

#include "allocator/slots/slots.h"
#include "allocator/tcmalloc/metadata.h"
#include "allocator/tcmalloc/statics.h"

/* Adds the blocks to `slots->cached`, and the threads' caches themselves to `metadata`. */
void tcmalloc_read_caches(const struct tcmalloc_statics *statics, struct slots *slots,
                          struct tcmalloc_metadata *metadata);
