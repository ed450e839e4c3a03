#include "scan/python_holders.h"

#include "model/catalog.h"
#include "runtime/python/variables.h"

#include <stdlib.h>

/* A program has tens of thousands of globals, and a scan has steps for far fewer. */
#define LEAST_NAMED_BYTES (16U << 10)
#define MOST_NAMED 512
#define OTHER_VARIABLES "[other Python variables]"

struct claim {
    uint32_t block;
    uint32_t variable;
};

struct weighing {
    struct graph *graph;
    uint64_t *bytes; /* by variable */
    ARRAY(struct claim) next;
};

static void claim(struct weighing *weighing, uint32_t block, uint32_t variable)
{
    struct graph *graph = weighing->graph;

    if (block == NO_BLOCK || graph->nodes[block].flags & BLOCK_SEEN)
        return;
    graph->nodes[block].flags |= BLOCK_SEEN;
    weighing->bytes[variable] += block_size(&graph->blocks, block);
    if (graph_edge_count(graph, block))
        *array_add(&weighing->next) = (struct claim){block, variable};
}

/* Gives the bytes that each variable is the nearest to. The caller frees them. */
static uint64_t *weigh(const struct python_variables *variables, struct roots *roots)
{
    struct graph *graph = roots->holders->graph;
    struct weighing weighing = {graph,
                                .bytes = memory_new(variables->list.count + 1, sizeof(uint64_t))};
    uint64_t steps = 0;

    for (uint32_t i = 0; i < variables->list.count; i++)
        claim(&weighing, block_list_find(&graph->blocks, variables->list.items[i].value), i);
    while (weighing.next.count && !image_has_ended(roots->image)) {
        __typeof__(weighing.next) now = weighing.next;

        weighing.next = (__typeof__(now)){0};
        array_each (from, &now) {
            graph_each_edge (edge, graph, from->block) {
                image_proceed_at(roots->image, ++steps);
                claim(&weighing, *edge, from->variable);
            }
        }
        array_free(&now);
    }
    array_free(&weighing.next);
    for (uint32_t block = 0; block < block_count(&graph->blocks); block++)
        graph->nodes[block].flags &= (uint8_t)~BLOCK_SEEN;
    return weighing.bytes;
}

static uint64_t least_named_bytes(const uint64_t *bytes, size_t count)
{
    for (uint64_t least = LEAST_NAMED_BYTES;; least *= 2) {
        size_t named = 0;

        for (size_t i = 0; i < count; i++)
            named += bytes[i] >= least;
        if (named <= MOST_NAMED)
            return least;
    }
}

static uint16_t root_of(const struct python *python, const struct runtime_memory *memory,
                        const struct python_variable *variable, struct roots *roots)
{
    char *name = variable ? python_variable_name(python, memory, variable) : NULL;
    uint16_t root = roots_called(roots, name ?: OTHER_VARIABLES, RANK_VARIABLE);

    free(name);
    return root;
}

static void hold_globals(const struct python *python, const struct runtime_memory *memory,
                         struct roots *roots)
{
    struct python_variables globals = python_globals(python, memory);
    uint64_t *bytes = weigh(&globals, roots), least = least_named_bytes(bytes, globals.list.count);
    uint16_t others = root_of(python, memory, NULL, roots);

    for (size_t i = 0; i < globals.list.count; i++) {
        const struct python_variable *global = &globals.list.items[i];
        uint32_t block = block_list_find(&roots->holders->graph->blocks, global->value);

        if (block != NO_BLOCK)
            holders_offer(roots->holders, block,
                          bytes[i] >= least ? root_of(python, memory, global, roots) : others);
    }
    holders_hold_offered(roots->holders, RANK_VARIABLE);
    free(bytes);
    array_free(&globals.list);
}

/* Each takes all that it leads to, so a call that happens to be running takes nothing from those
 * around it. */
static void hold_locals(const struct python *python, const struct runtime_memory *memory,
                        struct roots *roots)
{
    const struct graph *graph = roots->holders->graph;
    struct python_variables locals = python_locals(python, memory);
    unsigned named = 0;

    array_each (local, &locals.list) {
        uint32_t block = block_list_find(&graph->blocks, local->value);

        if (block != NO_BLOCK && !(graph->nodes[block].flags & BLOCK_HELD))
            holders_hold(roots->holders, block,
                         root_of(python, memory, named++ < MOST_NAMED ? local : NULL, roots));
    }
    array_free(&locals.list);
}

void python_hold_variables(const struct python *python, struct roots *roots)
{
    struct scanned_memory_reader reader = scanned_memory_of(roots->image);

    hold_globals(python, &reader.memory, roots);
    hold_locals(python, &reader.memory, roots);
}

/* An object that nothing points to would have been freed, unless a reference was forgotten. What
 * such objects lead to is lost with them. */
void python_hold_cycles(struct roots *roots)
{
    struct graph *graph = roots->holders->graph;
    uint32_t count = block_count(&graph->blocks);

    graph_mark_referred(graph);
    for (uint32_t block = 0; block < count; block++)
        if (!(graph->nodes[block].flags & (BLOCK_REFERRED | BLOCK_ALIVE)))
            graph_spread(graph, block, BLOCK_SEEN, BLOCK_HELD);

    uint16_t root = roots_called(roots, CYCLES_FRAME, RANK_UNSURE);
    for (uint32_t block = 0; block < count; block++)
        if (!(graph->nodes[block].flags & (BLOCK_SEEN | BLOCK_ALIVE)) &&
            graph_layout(graph, block) >= LAYOUT_COLLECTED)
            holders_hold(roots->holders, block, root);
}
