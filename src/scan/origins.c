#include "scan/origins.h"

#include <stdlib.h>

/* One stack fits clearly if it made this many of a kind's traced blocks, and this share of them. */
#define LEAST_WITNESSES 3
#define CLEAR_SHARE 0.95

struct traced_node {
    uint32_t block;
    uint32_t stack;
    float weight;
    enum witness_kind kind;
};

struct kind {
    uint32_t stack; /* the only one that can have a majority */
    uint32_t lead;
    uint32_t of_stack;
    uint32_t traced;
};

static uint64_t kind_key(const struct graph *graph, uint32_t block)
{
    const struct graph_node *node = &graph->nodes[block];
    uint64_t holder = graph->nodes[block].flags & BLOCK_HELD ? graph->nodes[block].step : 0;
    uint64_t state = block_size(&graph->blocks, block);

    return random_next(&state) ^ (holder << 32 | (uint64_t)node->label << 16 | node->shape);
}

static int by_block(const void *left, const void *right)
{
    const struct traced_node *one = left, *other = right;

    return (one->block > other->block) - (one->block < other->block);
}

/* The majority vote of Boyer and Moore, and then a count. */
static void count_kinds(struct origins *origins)
{
    array_each (node, &origins->traced) {
        struct kind *kind = table_put(&origins->kinds, kind_key(origins->graph, node->block));

        if (!kind->lead)
            kind->stack = node->stack;
        kind->lead = kind->stack == node->stack ? kind->lead + 1 : kind->lead - 1;
        origins->has_kinds[origins->graph->nodes[node->block].label] = true;
    }
    array_each (node, &origins->traced) {
        struct kind *kind = table_put(&origins->kinds, kind_key(origins->graph, node->block));

        kind->traced++;
        kind->of_stack += kind->stack == node->stack;
    }
}

void origins_init(struct origins *origins, const struct graph *graph,
                  const struct traced_blocks *traced)
{
    *origins = (struct origins){.graph = graph,
                                .kinds = TABLE_OF(struct kind),
                                .has_kinds = memory_new(graph->labels.texts.count, sizeof(bool))};
    array_each (known, &traced->list) {
        uint32_t block = block_list_find(&graph->blocks, known->address);

        if (block != NO_BLOCK && known->stack &&
            (!known->size || known->address + known->size == block_end(&graph->blocks, block)))
            *array_add(&origins->traced) =
                (struct traced_node){block, known->stack, known->weight, known->kind};
    }
    if (origins->traced.count)
        qsort(origins->traced.items, origins->traced.count, sizeof(struct traced_node), by_block);
    count_kinds(origins);
}

struct scan_witness witness_of_block(const struct graph *graph, uint32_t block)
{
    const struct graph_node *node = &graph->nodes[block];
    bool is_lost = !(node->flags & BLOCK_HELD);

    return (struct scan_witness){.part = PART_IN_USE,
                                 .label = node->label,
                                 .holder = is_lost ? 0 : node->step,
                                 .is_lost = is_lost};
}

void origins_add_witnesses(const struct origins *origins, struct witness_list *out)
{
    array_each (node, &origins->traced) {
        struct scan_witness witness = witness_of_block(origins->graph, node->block);
        uint64_t size = block_size(&origins->graph->blocks, node->block);

        witness.kind = node->kind;
        witness.origin = node->stack;
        witness.count = 1;
        witness.bytes = (uint64_t)((double)size * node->weight);
        witness_list_add(out, &witness);
    }
}

struct origin origins_next(struct origins *origins, uint32_t block)
{
    const struct traced_node *traced = origins->traced.items;

    while (origins->next < origins->traced.count && traced[origins->next].block < block)
        origins->next++;
    if (origins->next < origins->traced.count && traced[origins->next].block == block)
        return (struct origin){traced[origins->next].stack, false};

    const struct kind *kind = origins->has_kinds[origins->graph->nodes[block].label]
                                  ? table_find(&origins->kinds, kind_key(origins->graph, block))
                                  : NULL;
    if (kind && kind->of_stack >= LEAST_WITNESSES && kind->of_stack >= CLEAR_SHARE * kind->traced)
        return (struct origin){kind->stack, true};
    return (struct origin){0};
}

void origins_free(struct origins *origins)
{
    array_free(&origins->traced);
    table_free(&origins->kinds);
    free(origins->has_kinds);
}
