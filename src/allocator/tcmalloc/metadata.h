/* Works out which memory holds tcmalloc's records, from those that a walk has met. tcmalloc keeps
 * no list of that memory, and other code can have memory right beside it. */
#pragma once

#include "allocator/heap_walk.h"

struct tcmalloc_metadata {
    struct table records; /* struct code_range around those that start in a window, by its number */
    ARRAY(struct code_range) spans; /* runs of them, by rising address */
};

#define EMPTY_TCMALLOC_METADATA ((struct tcmalloc_metadata){.records = TABLE_OF(struct code_range)})

void tcmalloc_metadata_add(struct tcmalloc_metadata *metadata, uint64_t start, uint64_t end);
/* Spans come by rising address. */
void tcmalloc_metadata_add_span(struct tcmalloc_metadata *metadata, uint64_t start, uint64_t end);
/* Gives the walk the ranges of the spans and of the metadata, and frees the rest. */
void tcmalloc_metadata_report(struct tcmalloc_metadata *metadata, struct heap_walk *walk);
