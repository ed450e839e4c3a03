/* Finds the blocks, stacks and mappings in which a trace's first touches lie. */
#pragma once

#include "model/traced_pages.h"
#include "scan/block_ages.h"
#include "scan/graph.h"
#include "scan/witnesses.h"
#include "scan/zones.h"

struct process_image;

/* What a scan knows of the memory at an address. */
struct scanned_memory {
    struct process_image *image;
    const struct zones *zones;
    const struct graph *graph; /* NULL unless the scan is whole, as the next */
    const struct block_ages *ages;
};

/* Adds a WITNESS_TOUCH for each touch that counts. `own_mappings` has the indexes of the blocks
 * that have had their pages to themselves since those were mapped. `reuse` gets an int for the
 * index of each block with touches: how many more of them were of an earlier block than not. */
void touches_add_witnesses(const struct scanned_memory *memory, const struct traced_pages *pages,
                           const struct table *own_mappings, struct table *reuse,
                           struct witness_list *out);
