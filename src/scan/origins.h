/* Gives blocks the stacks that allocated them, as the probes saw it or by inference. */
#pragma once

#include "scan/kinds.h"
#include "scan/zones.h"

struct origin {
    uint32_t stack; /* or 0 */
    bool is_inferred;
};

struct origins {
    const struct graph *graph;
    ARRAY(struct traced_node) traced; /* by block */
    size_t next;
    struct table kinds; /* by a hash of size, type, shape and holder */
    bool *has_kinds;    /* by label */
};

/* Sets what was `found` of each traced block. Those of one stack in one kind get the evidence of
 * their best. */
void origins_look_up(struct kind_keys *keys, const struct zones *zones,
                     struct traced_blocks *traced);
void origins_init(struct origins *origins, const struct graph *graph,
                  const struct traced_blocks *traced);
/* Adds the traced blocks that the scan found in use. */
void origins_add_witnesses(const struct origins *origins, struct witness_list *out);
/* A witness of that block, which still lacks its kind, its stack and its amounts. */
struct scan_witness witness_of_block(const struct graph *graph, uint32_t block);
/* Blocks are asked about in their order. */
struct origin origins_next(struct origins *origins, uint32_t block);
void origins_free(struct origins *origins);
