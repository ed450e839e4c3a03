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
    if (reading->refused_bytes)
        scan_add_note(summary, SCAN_NOTE_DOUBT,
                      "the kernel refused to read %s of the memory, which may hold pointers",
                      words_bytes((double)reading->refused_bytes).text);
    if (reading->has_kernel_queues)
        scan_add_note(summary, SCAN_NOTE_DOUBT,
                      "the kernel may hold pointers for asynchronous I/O that is under way");
    if (runtime)
        scan_add_note(summary, SCAN_NOTE_DOUBT,
                      "the %s runtime's memory was searched, but it can keep an address in a form "
                      "that is no pointer",
                      runtime);
    array_each (result, &reading->walks->results)
        if (!result->has_been_sure)
            scan_add_note(summary, SCAN_NOTE_DOUBT, "%s", result->walk.doubt);
    return summary->notes.count > before;
}

#define each_lost(block, graph)                                                   \
    for (uint32_t(block) = 0; (block) < block_count(&(graph)->blocks); (block)++) \
        if (!((graph)->nodes[block].flags & BLOCK_HELD))

/* The lost structures. Each has one head, which leads to the rest. Two are of a kind if their heads
 * have one label, and their counts of blocks one magnitude. */
struct heads {
    const struct graph *graph;
    uint8_t *magnitudes; /* by block; 0 unless it is a head */
    struct table counts; /* by kind */
};

static uint64_t kind_of(const struct heads *heads, uint32_t head)
{
    return (uint64_t)heads->graph->nodes[head].label << 8 | heads->magnitudes[head];
}

static void add_head(struct heads *heads, struct heap_reading *reading, uint32_t block)
{
    size_t blocks = graph_spread(&reading->graph, block, BLOCK_SEEN, BLOCK_HELD);

    image_proceed_at(reading->image, block);
    if (!blocks)
        return;
    heads->magnitudes[block] = (uint8_t)(64 - __builtin_clzll(blocks));
    ++*(uint64_t *)table_put(&heads->counts, kind_of(heads, block));
}

static struct heads heads_find(struct heap_reading *reading)
{
    struct graph *graph = &reading->graph;
    struct heads heads = {graph, memory_new(block_count(&graph->blocks), 1), TABLE_OF(uint64_t)};

    graph_mark_referred(graph);
    each_lost (block, graph)
        if (!(graph->nodes[block].flags & BLOCK_REFERRED))
            add_head(&heads, reading, block);
    /* The rest are cycles, and what those lead to. */
    each_lost (block, graph)
        add_head(&heads, reading, block);
    return heads;
}

/* A hidden pointer holds one structure. Where more of a kind are lost than there can be such
 * pointers, that kind is certainly being lost. */
static bool is_common_head(const struct heads *heads, uint32_t block, uint64_t hidden_pointers)
{
    return heads->magnitudes[block] &&
           *(const uint64_t *)table_find(&heads->counts, kind_of(heads, block)) > hidden_pointers;
}

static void heads_free(struct heads *heads)
{
    free(heads->magnitudes);
    table_free(&heads->counts);
}

void doubts_drop_leftovers(struct heap_reading *reading)
{
    struct graph *graph = &reading->graph;
    struct heads heads = heads_find(reading);

    each_lost (block, graph) {
        if (graph->nodes[block].step && is_common_head(&heads, block, reading->hidden_registers)) {
            graph->nodes[block].step = 0;
            graph_spread(graph, block, BLOCK_DOUBTFUL, BLOCK_HELD);
        }
    }
    heads_free(&heads);
}

/* Returns whether any lost block is doubtful. */
static bool doubt_rare_heads(struct heap_reading *reading, uint64_t hidden_pointers)
{
    struct graph *graph = &reading->graph;
    struct heads heads = heads_find(reading);
    bool is_any = false;

    each_lost (block, graph) {
        if (heads.magnitudes[block] && !is_common_head(&heads, block, hidden_pointers))
            graph_spread(graph, block, BLOCK_DOUBTFUL, BLOCK_HELD);
        is_any |= graph->nodes[block].flags & BLOCK_DOUBTFUL;
    }
    heads_free(&heads);
    return is_any;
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
    if (!hidden || !doubt_rare_heads(reading, hidden))
        return;
    if (reading->hidden_registers)
        scan_add_note(summary, SCAN_NOTE_DOUBT,
                      "%s cannot be read without stopping a thread, and each could hold one of the "
                      "rarer lost blocks",
                      words_count((int64_t)reading->hidden_registers, "register").text);
    if (reading->moving_pointers)
        scan_add_note(
            summary, SCAN_NOTE_DOUBT,
            "the process kept running, so a pointer that moved, or that looks like a link of "
            "glibc's "
            "free lists, could have been missed; a second scan that agrees makes that unlikely");
}
