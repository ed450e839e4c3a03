/* A named pool that maps its own slabs grows because of the blocks that stay in them, whoever
 * happened to need a new slab. */
#pragma once

#include "model/traced_blocks.h"
#include "model/traced_pages.h"
#include "scan/blocks.h"
#include "scan/witnesses.h"

/* Gives the bytes of the stacks that map slabs to the stacks of the pool's blocks. `witnesses` has
 * those of the mappings. */
void mapped_pools_apply(const struct block_list *blocks, const struct traced_pages *pages,
                        const struct traced_blocks *traced, struct witness_list *witnesses);
