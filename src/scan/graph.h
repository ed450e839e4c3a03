/* The heap as a graph: what each block is and which blocks it pointed to, when it was read. */
#pragma once

#include "model/pooled_heap.h"
#include "scan/blocks.h"
#include "scan/label_list.h"

/* A shape has a bit for each of a block's first words that points to a block. */
#define SHAPE_WORDS 16

/* What a whole scan needs for each block, with a few pointers in it. */
#define GRAPH_BYTES_PER_BLOCK 32

enum block_flag {
    BLOCK_HELD = 1,      /* a path leads to it from a root */
    BLOCK_ALIVE = 2,     /* it is held, or was seen to change, to be freed or to gain a pointer */
    BLOCK_DOUBTFUL = 4,  /* it is neither, but one hidden pointer could hold it */
    BLOCK_SEEN = 8,      /* scratch */
    BLOCK_REFERRED = 16, /* likewise */
    BLOCK_HAS_WEAK_EDGE = 32,
};

/* Above the flags, a block has its enum object_layout. */
#define BLOCK_LAYOUT_SHIFT 6

struct graph_node {
    uint32_t first_edge; /* its edges end where the next block's begin */
    uint16_t label;
    uint16_t shape;
    /* The last step of a held block's path. Before that is known, the best root that points to it.
     */
    uint16_t step;
    uint8_t flags; /* enum block_flag */
};

struct graph {
    struct block_list blocks;
    struct label_list labels;
    struct graph_node *nodes; /* one more than there are blocks */
    ARRAY(uint32_t) edges;    /* the shape's come first, in its order */
    /* A bit for each edge that is likely stale, up to the last such edge. */
    ARRAY(uint64_t) weak_edges;
};

#define graph_each_edge(edge, graph, block)                                                    \
    for (const uint32_t *(edge) = (graph)->edges.items + (graph)->nodes[block].first_edge,     \
                        *end_ = (graph)->edges.items + (graph)->nodes[(block) + 1].first_edge; \
         (edge) < end_; (edge)++)

static inline uint32_t graph_edge_count(const struct graph *graph, uint32_t block)
{
    return graph->nodes[block + 1].first_edge - graph->nodes[block].first_edge;
}

/* The block that one of its first words points to, or NO_BLOCK. */
static inline uint32_t graph_field(const struct graph *graph, uint32_t block, unsigned word)
{
    const struct graph_node *node = &graph->nodes[block];

    if (!(node->shape >> word & 1))
        return NO_BLOCK;
    return graph->edges
        .items[node->first_edge + (uint32_t)__builtin_popcount(node->shape & ((1U << word) - 1))];
}

static inline bool graph_edge_is_weak(const struct graph *graph, const uint32_t *edge)
{
    size_t index = (size_t)(edge - graph->edges.items);

    return index / 64 < graph->weak_edges.count &&
           graph->weak_edges.items[index / 64] >> index % 64 & 1;
}

static inline enum object_layout graph_layout(const struct graph *graph, uint32_t block)
{
    return graph->nodes[block].flags >> BLOCK_LAYOUT_SHIFT;
}

/* Only Python's cycle collector points to what a block has before its object. */
static inline bool graph_is_before_object(const struct graph *graph, uint32_t block, uint64_t value)
{
    return value - block_start(&graph->blocks, block) < layout_offset(graph_layout(graph, block));
}

void graph_init(struct graph *graph);
/* Comes after the last block has been added. */
void graph_prepare(struct graph *graph);
/* Marks the edge that is added next, which is one of `block`'s. */
void graph_weaken_next_edge(struct graph *graph, uint32_t block);
/* Sets `flag` on a block and on all that it leads to, but stops at those with any of `barrier`.
 * Returns how many it set it on. */
size_t graph_spread(struct graph *graph, uint32_t block, uint8_t flag, uint8_t barrier);
/* Among the blocks that are not held, clears BLOCK_SEEN, and leaves BLOCK_REFERRED on those that
 * one of them points to. */
void graph_mark_referred(struct graph *graph);
void graph_free(struct graph *graph);
