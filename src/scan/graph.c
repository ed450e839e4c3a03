#include "scan/graph.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void graph_init(struct graph *graph)
{
    *graph = (struct graph){0};
    label_list_init(&graph->labels);
}

void graph_prepare(struct graph *graph)
{
    block_list_index(&graph->blocks);

    size_t count = block_count(&graph->blocks);
    graph->nodes = memory_new(count + 1, sizeof(*graph->nodes));
    /* The nodes are visited in no order, so small pages would miss the TLB all the time. */
    uintptr_t start = (uintptr_t)graph->nodes / (uintptr_t)getpagesize() * (uintptr_t)getpagesize();
    madvise((void *)start, count * sizeof(*graph->nodes), MADV_HUGEPAGE);
    /* So that the edges have an address. */
    array_add(&graph->edges);
    graph->edges.count = 0;
}

void graph_weaken_next_edge(struct graph *graph, uint32_t block)
{
    while (graph->weak_edges.count <= graph->edges.count / 64)
        array_add(&graph->weak_edges);
    graph->weak_edges.items[graph->edges.count / 64] |= 1ULL << graph->edges.count % 64;
    graph->nodes[block].flags |= BLOCK_HAS_WEAK_EDGE;
}

size_t graph_spread(struct graph *graph, uint32_t block, uint8_t flag, uint8_t barrier)
{
    ARRAY(uint32_t) waiting = {0};
    size_t count = 0;

    barrier |= flag;
    if (graph->nodes[block].flags & barrier)
        return 0;
    graph->nodes[block].flags |= flag;
    for (;; block = waiting.items[--waiting.count]) {
        count++;
        graph_each_edge (edge, graph, block) {
            if (graph->nodes[*edge].flags & barrier)
                continue;
            graph->nodes[*edge].flags |= flag;
            *array_add(&waiting) = *edge;
        }
        if (!waiting.count)
            break;
    }
    array_free(&waiting);
    return count;
}

void graph_mark_referred(struct graph *graph)
{
    for (uint32_t block = 0; block < block_count(&graph->blocks); block++)
        graph->nodes[block].flags &= (uint8_t) ~(BLOCK_SEEN | BLOCK_REFERRED);
    for (uint32_t block = 0; block < block_count(&graph->blocks); block++)
        if (!(graph->nodes[block].flags & BLOCK_HELD))
            graph_each_edge (edge, graph, block)
                graph->nodes[*edge].flags |= BLOCK_REFERRED;
}

void graph_free(struct graph *graph)
{
    block_list_free(&graph->blocks);
    label_list_free(&graph->labels);
    array_free(&graph->edges);
    array_free(&graph->weak_edges);
    free(graph->nodes);
}
