#include "scan/doubts.h"

#include "base/units.h"

#include <stdlib.h>

/* Returns whether any applies. These can hide any number of pointers. */
static bool add_general_doubts(const struct heap_reading *reading, const char *runtime,
                               struct scan_summary *summary)
{
    size_t before = summary->notes.count;

    if (reading->swapped_bytes)
        scan_add_note(summary, SCAN_NOTE_DOUBT,
                      "%s are swapped out, and may hold pointers; reading would bring them in",
                      words_bytes((double)reading->swapped_bytes).text);
    if (reading->shared_bytes)
        scan_add_note(summary, SCAN_NOTE_DOUBT,
                      "%s of shared memory are not mapped in, and may hold pointers",
                      words_bytes((double)reading->shared_bytes).text);
    if (reading->has_kernel_queues)
        scan_add_note(summary, SCAN_NOTE_DOUBT,
                      "the kernel may hold pointers for asynchronous I/O that is under way");
    if (runtime)
        scan_add_note(summary, SCAN_NOTE_DOUBT,
                      "the %s runtime's memory was searched, but it can keep an address in a form "
                      "that is no pointer",
                      runtime);
    array_each (result, &reading->walks->results)
        if (*result->walk.doubt)
            scan_add_note(summary, SCAN_NOTE_DOUBT, "%s", result->walk.doubt);
    return summary->notes.count > before;
}

#define each_lost(block, graph)                                                   \
    for (uint32_t(block) = 0; (block) < block_count(&(graph)->blocks); (block)++) \
        if (!((graph)->nodes[block].flags & BLOCK_HELD))

/* Leaves BLOCK_REFERRED on all the lost blocks but one of each lost structure, its head. */
static void find_heads(struct graph *graph)
{
    each_lost (block, graph)
        graph_each_edge (edge, graph, block)
            graph->nodes[*edge].flags |= BLOCK_REFERRED;
    each_lost (block, graph)
        if (!(graph->nodes[block].flags & BLOCK_REFERRED))
            graph_spread(graph, block, BLOCK_SEEN, BLOCK_HELD);
    each_lost (block, graph)
        if (graph_spread(graph, block, BLOCK_SEEN, BLOCK_HELD))
            graph->nodes[block].flags &= (uint8_t)~BLOCK_REFERRED;
}

/* A hidden pointer holds one structure. Where more of a kind are lost than there can be such
 * pointers, that kind is certainly being lost. Returns whether any is doubtful. */
static bool doubt_rare_heads(struct graph *graph, uint64_t hidden_pointers)
{
    uint32_t *heads = memory_new(graph->labels.texts.count, sizeof(*heads));
    size_t doubtful = 0;

    find_heads(graph);
    each_lost (block, graph)
        heads[graph->nodes[block].label] += !(graph->nodes[block].flags & BLOCK_REFERRED);
    each_lost (block, graph)
        if (!(graph->nodes[block].flags & BLOCK_REFERRED) &&
            heads[graph->nodes[block].label] <= hidden_pointers)
            doubtful += graph_spread(graph, block, BLOCK_DOUBTFUL, BLOCK_HELD);
    free(heads);
    return doubtful > 0;
}

void doubts_apply(struct heap_reading *reading, const char *runtime, struct scan_summary *summary)
{
    struct graph *graph = &reading->graph;
    uint64_t hidden = reading->hidden_registers + reading->moving_pointers;

    if (add_general_doubts(reading, runtime, summary)) {
        each_lost (block, graph)
            graph->nodes[block].flags |= BLOCK_DOUBTFUL;
        return;
    }
    if (!hidden || !doubt_rare_heads(graph, hidden))
        return;
    if (reading->hidden_registers)
        scan_add_note(summary, SCAN_NOTE_DOUBT,
                      "%s cannot be read without stopping a thread, and each could hold one of the "
                      "rarer lost blocks",
                      words_count((int64_t)reading->hidden_registers, "register").text);
    if (reading->moving_pointers)
        scan_add_note(
            summary, SCAN_NOTE_DOUBT,
            "the process kept running, so a moving pointer to one of the rarer lost blocks "
            "could have been missed; a second scan that agrees makes that unlikely");
}
