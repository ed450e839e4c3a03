/* Walks tcmalloc's page map, and reports the blocks in use in each span. */
#pragma once

#include "allocator/slots/slots.h"
#include "allocator/tcmalloc/metadata.h"
#include "allocator/tcmalloc/statics.h"

/* Returns the bytes in the free spans that tcmalloc has not returned to the kernel. */
uint64_t tcmalloc_walk_spans(const struct tcmalloc_statics *statics, struct slots *slots,
                             struct tcmalloc_metadata *metadata);
