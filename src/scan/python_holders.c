#include "scan/python_holders.h"

#include "model/catalog.h"
#include "runtime/python/variables.h"

#include <stdlib.h>

/* A program has tens of thousands of variables, and a scan has steps for far fewer. */
#define LEAST_NAMED_BYTES (16U << 10)
#define MOST_NAMED 256
#define NESTED_CONTAINERS 3

/* The program's own variables hold first. An object that a global names itself is always that
 * global's, so nothing is held by way of an imported module or class. */
struct holding {
    struct heap_reading *reading;
    struct graph *graph;
    struct scanned_memory_reader reader;
    struct python_variables globals;
    struct python_variables locals;
    /* By the block that is kept for it, the first such variable. Those blocks pass for held. */
    struct table reserved;
};

static uint32_t block_of(const struct holding *holding, const struct python_variable *variable)
{
    return block_list_find(&holding->graph->blocks, variable->value);
}

static void reserve(struct holding *holding, const struct python_variable *variable)
{
    uint32_t block = block_of(holding, variable);

    if (block == NO_BLOCK || holding->graph->nodes[block].flags & BLOCK_HELD)
        return;
    holding->graph->nodes[block].flags |= BLOCK_HELD;
    *(const struct python_variable **)table_put(&holding->reserved, block) = variable;
}

/* If local variables account for all of an object's references, any other pointer to it is stale.
 */
static void reserve_locals(struct holding *holding)
{
    struct table references = TABLE_OF(uint32_t);

    array_each (local, &holding->locals.list)
        ++*(uint32_t *)table_put(&references, local->value);
    array_each (local, &holding->locals.list) {
        uint32_t block = block_of(holding, local);

        if (block != NO_BLOCK && graph_layout(holding->graph, block) &&
            runtime_half_word(&holding->reader.memory, local->value) <=
                *(const uint32_t *)table_find(&references, local->value))
            reserve(holding, local);
    }
    table_free(&references);
}

/* Gives the variable's block, if that is for it to hold; or else NO_BLOCK. */
static uint32_t take_block(struct holding *holding, const struct python_variable *variable)
{
    uint32_t block = block_of(holding, variable);
    const struct python_variable **owner = table_find(&holding->reserved, block);

    if (owner && *owner == variable)
        holding->graph->nodes[block].flags &= (uint8_t)~BLOCK_HELD;
    return block == NO_BLOCK || holding->graph->nodes[block].flags & BLOCK_HELD ? NO_BLOCK : block;
}

struct claim {
    uint32_t block;
    uint32_t variable;
};

struct claims {
    ARRAY(struct claim) list;
};

static void claim(struct graph *graph, struct claim wanted, uint64_t *bytes, struct claims *next)
{
    if (graph->nodes[wanted.block].flags & (BLOCK_SEEN | BLOCK_HELD))
        return;
    graph->nodes[wanted.block].flags |= BLOCK_SEEN;
    bytes[wanted.variable] += block_size(&graph->blocks, wanted.block);
    if (graph_edge_count(graph, wanted.block) ||
        graph_layout(graph, wanted.block) >= LAYOUT_COLLECTED)
        *array_add(&next->list) = wanted;
}

/* Adds up the bytes that each of the first claims is the nearest to. It marks them as seen, and
 * they are held before the next weighing. */
static void weigh(const struct holding *holding, const struct claims *first, uint64_t *bytes)
{
    const struct python_contents_index *contents = &holding->reading->contents;
    struct graph *graph = holding->graph;
    struct claims next = {0};
    uint64_t steps = 0;

    array_each (wanted, &first->list)
        claim(graph, *wanted, bytes, &next);
    while (next.list.count && !image_has_ended(holding->reader.image)) {
        struct claims now = next;

        next = (struct claims){0};
        array_each (from, &now.list) {
            const struct moved_contents *moved = table_find(&contents->moved, from->block);

            for (size_t i = moved ? moved->first : 0; moved && i < moved->end; i++)
                claim(graph, (struct claim){contents->members.items[i], from->variable}, bytes,
                      &next);
            graph_each_edge (edge, graph, from->block) {
                image_proceed_at(holding->reader.image, ++steps);
                if (!graph_edge_is_weak(graph, edge))
                    claim(graph, (struct claim){*edge, from->variable}, bytes, &next);
            }
        }
        array_free(&now.list);
    }
    array_free(&next.list);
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

/* `variable` is NULL for one that gets no name. */
static uint16_t root_of(struct holding *holding, const struct python_variable *variable)
{
    char *name = variable ? python_variable_name(&holding->reading->python, &holding->reader.memory,
                                                 variable)
                          : NULL;
    uint16_t root = roots_called(&holding->reading->roots, name ?: OTHER_VARIABLES, RANK_VARIABLE);

    free(name);
    return root;
}

/* They can lead to further such containers. A block that is only reserved has no step. */
static void hold_moved_contents(struct heap_reading *reading)
{
    const struct python_contents_index *index = &reading->contents;

    for (int round = 0; round < NESTED_CONTAINERS; round++) {
        table_each (slot, &index->moved) {
            const struct moved_contents *moved = table_value(&index->moved, slot);
            const struct graph_node *node = &reading->graph.nodes[table_key(&index->moved, slot)];

            if (!(node->flags & BLOCK_ALIVE))
                continue;

            uint16_t step = holders_step_for(&reading->holders, node->step, moved->label);
            for (size_t i = moved->first; i < moved->end; i++)
                holders_hold(&reading->holders, index->members.items[i], step);
        }
    }
}

static void hold_globals(struct holding *holding, bool of_library)
{
    const struct python_variable *globals = holding->globals.list.items;
    size_t count = holding->globals.list.count;
    uint64_t *bytes = memory_new(count + 1, sizeof(*bytes));
    uint16_t others = root_of(holding, NULL);
    struct claims first = {0};

    for (uint32_t i = 0; i < count; i++) {
        uint32_t block =
            globals[i].is_of_library == of_library ? take_block(holding, &globals[i]) : NO_BLOCK;

        if (block != NO_BLOCK)
            *array_add(&first.list) = (struct claim){block, i};
    }
    weigh(holding, &first, bytes);

    uint64_t least = least_named_bytes(bytes, count);
    array_each (wanted, &first.list)
        holders_offer(&holding->reading->holders, wanted->block,
                      bytes[wanted->variable] >= least
                          ? root_of(holding, &globals[wanted->variable])
                          : others);
    holders_hold_offered(&holding->reading->holders, RANK_VARIABLE);
    hold_moved_contents(holding->reading);
    array_free(&first.list);
    free(bytes);
}

/* Each takes all that it leads to but its frame's other variables. So a call that happens to be
 * running takes nothing from those around it. */
static void hold_locals(struct holding *holding, bool of_library)
{
    const struct python_variable *end = holding->locals.list.items + holding->locals.list.count;
    const struct python_variable *reserved = holding->locals.list.items;
    unsigned named = 0;

    array_each (local, &holding->locals.list) {
        for (; reserved < end && (reserved <= local || reserved->scope == local->scope); reserved++)
            if (reserved->is_of_library == of_library)
                reserve(holding, reserved);

        uint32_t block = local->is_of_library == of_library ? take_block(holding, local) : NO_BLOCK;

        if (block != NO_BLOCK)
            holders_hold(&holding->reading->holders, block,
                         root_of(holding, named++ < MOST_NAMED ? local : NULL));
    }
    hold_moved_contents(holding->reading);
}

void python_hold_variables(struct heap_reading *reading)
{
    struct holding holding = {reading, &reading->graph, scanned_memory_cached(reading->image),
                              .reserved = TABLE_OF(const struct python_variable *)};

    holders_flatten(&reading->holders, root_of(&holding, NULL));
    holding.globals = python_globals(&reading->python, &holding.reader.memory);
    holding.locals = python_locals(&reading->python, &holding.reader.memory);
    array_each (global, &holding.globals.list)
        reserve(&holding, global);
    reserve_locals(&holding);
    for (int of_library = false; of_library <= true; of_library++) {
        hold_globals(&holding, of_library);
        hold_locals(&holding, of_library);
    }
    for (uint32_t block = 0; block < block_count(&reading->graph.blocks); block++)
        reading->graph.nodes[block].flags &= (uint8_t)~BLOCK_SEEN;
    read_cache_close(&holding.reader.cache);
    table_free(&holding.reserved);
    array_free(&holding.globals.list);
    array_free(&holding.locals.list);
}

/* An object that nothing points to would have been freed, unless a reference was forgotten. What
 * such objects lead to is lost with them. */
void python_hold_cycles(struct roots *roots)
{
    struct graph *graph = roots->holders->graph;
    uint32_t count = block_count(&graph->blocks);
    uint16_t root = roots_called(roots, CYCLES_FRAME, RANK_UNSURE);

    graph_mark_referred(graph);
    for (uint32_t block = 0; block < count; block++)
        if (!(graph->nodes[block].flags & BLOCK_REFERRED))
            graph_spread(graph, block, BLOCK_SEEN, BLOCK_HELD);
    for (uint32_t block = 0; block < count; block++)
        if (!(graph->nodes[block].flags & BLOCK_SEEN) &&
            graph_layout(graph, block) >= LAYOUT_COLLECTED)
            holders_hold(roots->holders, block, root);
    for (uint32_t block = 0; block < count; block++)
        graph->nodes[block].flags &= (uint8_t)~BLOCK_SEEN;
}
