#include "scan/python_holders.h"

#include "model/catalog.h"
#include "runtime/python/variables.h"

#include <stdlib.h>

/* A program has tens of thousands of globals, and a scan has steps for far fewer. */
#define LEAST_NAMED_BYTES (16U << 10)
#define MOST_NAMED 512
#define OTHER_VARIABLES "[other Python variables]"

#define NESTED_CONTAINERS 3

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

    if (block == NO_BLOCK || graph->nodes[block].flags & (BLOCK_SEEN | BLOCK_HELD))
        return;
    graph->nodes[block].flags |= BLOCK_SEEN;
    weighing->bytes[variable] += block_size(&graph->blocks, block);
    if (graph_edge_count(graph, block) || graph_layout(graph, block) >= LAYOUT_COLLECTED)
        *array_add(&weighing->next) = (struct claim){block, variable};
}

/* Gives the bytes that each variable is the nearest to. The caller frees them. */
static uint64_t *weigh(const struct python_variables *variables,
                       const struct python_contents_index *contents, struct roots *roots)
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
            const struct moved_contents *moved = table_find(&contents->moved, from->block);

            for (size_t i = moved ? moved->first : 0; moved && i < moved->end; i++)
                claim(&weighing, contents->members.items[i], from->variable);
            graph_each_edge (edge, graph, from->block) {
                image_proceed_at(roots->image, ++steps);
                if (!graph_edge_is_weak(graph, edge))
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
                         const struct python_contents_index *contents, struct roots *roots)
{
    struct python_variables globals = python_globals(python, memory);
    uint64_t *bytes = weigh(&globals, contents, roots),
             least = least_named_bytes(bytes, globals.list.count);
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
                        const struct python_variables *locals, struct roots *roots)
{
    const struct graph *graph = roots->holders->graph;
    unsigned named = 0;

    array_each (local, &locals->list) {
        uint32_t block = block_list_find(&graph->blocks, local->value);

        if (block != NO_BLOCK && !(graph->nodes[block].flags & BLOCK_HELD))
            holders_hold(roots->holders, block,
                         root_of(python, memory, named++ < MOST_NAMED ? local : NULL, roots));
    }
}

/* They can lead to further such containers. */
static void hold_moved_contents(struct heap_reading *reading)
{
    const struct python_contents_index *index = &reading->contents;

    for (int round = 0; round < NESTED_CONTAINERS; round++) {
        table_each (slot, &index->moved) {
            const struct moved_contents *moved = table_value(&index->moved, slot);
            const struct graph_node *node = &reading->graph.nodes[table_key(&index->moved, slot)];

            if (!(node->flags & BLOCK_HELD))
                continue;

            uint16_t step = holders_step_for(&reading->holders, node->step, moved->label);
            for (size_t i = moved->first; i < moved->end; i++)
                holders_hold(&reading->holders, index->members.items[i], step);
        }
    }
}

/* If local variables account for all of an object's references, any other pointer to it is stale.
 * Gives the blocks of such objects. */
static struct table only_in_locals(const struct python_variables *locals,
                                   const struct runtime_memory *memory, const struct graph *graph)
{
    struct table references = TABLE_OF(uint32_t), blocks = TABLE_OF(bool);

    array_each (local, &locals->list)
        ++*(uint32_t *)table_put(&references, local->value);
    table_each (slot, &references) {
        uint64_t object = table_key(&references, slot);
        uint32_t block = block_list_find(&graph->blocks, object);

        if (block != NO_BLOCK && graph_layout(graph, block) &&
            runtime_half_word(memory, object) <= *(uint32_t *)table_value(&references, slot))
            table_put(&blocks, block);
    }
    table_free(&references);
    return blocks;
}

void python_hold_variables(struct heap_reading *reading)
{
    struct scanned_memory_reader reader = scanned_memory_of(reading->image);
    struct python_variables locals = python_locals(&reading->python, &reader.memory);
    struct table reserved = only_in_locals(&locals, &reader.memory, &reading->graph);
    struct graph_node *nodes = reading->graph.nodes;

    table_each (slot, &reserved)
        nodes[table_key(&reserved, slot)].flags |= BLOCK_HELD;
    hold_globals(&reading->python, &reader.memory, &reading->contents, &reading->roots);
    table_each (slot, &reserved)
        nodes[table_key(&reserved, slot)].flags &= (uint8_t)~BLOCK_HELD;
    hold_moved_contents(reading);
    hold_locals(&reading->python, &reader.memory, &locals, &reading->roots);
    hold_moved_contents(reading);
    table_free(&reserved);
    array_free(&locals.list);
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
