#include "scan/origins.h"

#include <stdlib.h>
#include <sys/param.h>

/* One stack fits clearly if it made this many of a kind's traced blocks, and this share of them. */
#define LEAST_WITNESSES 3
#define CLEAR_SHARE 0.95

/* A block of a named allocator is part of a slab if the scan finds one this much larger. */
#define SLAB_FACTOR 4
#define SLAB_EXTRA 64

/* Only the witnesses of the highest rank that a kind of block has count for it. */
enum witness_rank {
    RANK_OF_GUESS,
    RANK_OF_BLOCK,
    RANK_OF_PART, /* of a slab, which grows because of its parts and not of who asked for it */
};

struct traced_node {
    uint32_t block;
    uint32_t stack;
    const struct traced_block *traced;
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

static int by_address(const void *left, const void *right)
{
    const struct traced_node *one = left, *other = right;

    if (one->traced->address != other->traced->address)
        return one->traced->address < other->traced->address ? -1 : 1;
    return (one->traced > other->traced) - (one->traced < other->traced);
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

static bool is_part(const struct block_list *blocks, const struct traced_block *traced,
                    uint32_t block)
{
    return traced->is_named && traced->size &&
           block_size(blocks, block) >= SLAB_FACTOR * traced->size + SLAB_EXTRA;
}

/* A named allocator may put a header before its block, and does not say how far it rounds up. */
static uint32_t block_of(const struct block_list *blocks, const struct traced_block *traced)
{
    uint32_t block = block_list_find(blocks, traced->address);

    if (block == NO_BLOCK || !traced->size)
        return block;

    uint64_t end = traced->address + traced->size;
    return end == block_end(blocks, block) || (traced->is_named && end < block_end(blocks, block))
               ? block
               : NO_BLOCK;
}

static uint64_t stack_in_kind(const struct traced_block *traced)
{
    return (uint64_t)traced->stack << 32 | traced->found;
}

/* The higher, the better. */
static int grade_of(const struct traced_block *traced)
{
    return traced->kind == WITNESS_BLOCK ? 2 : !traced->is_guess;
}

/* A stack that is known to make a kind of block has no need to prove it for each. */
static void extend_proofs(struct traced_blocks *traced)
{
    struct table best = TABLE_OF(const struct traced_block *);

    array_each (known, &traced->list)
        if (known->stack && known->kind != WITNESS_BLOCK)
            *(const struct traced_block **)table_put(&best, stack_in_kind(known)) = known;
    array_each (known, &traced->list) {
        const struct traced_block **other = table_find(&best, stack_in_kind(known));

        if (other && grade_of(known) > grade_of(*other))
            *other = known;
    }
    array_each (known, &traced->list) {
        const struct traced_block *const *other = table_find(&best, stack_in_kind(known));

        if (other) {
            known->kind = (*other)->kind;
            known->is_guess = (*other)->is_guess;
        }
    }
    table_free(&best);
}

void origins_look_up(struct kind_keys *keys, const struct zones *zones,
                     struct traced_blocks *traced)
{
    array_each (known, &traced->list) {
        uint32_t block = block_of(&keys->holders->graph->blocks, known);
        const struct zone *zone = block == NO_BLOCK ? zones_find(zones, known->address) : NULL;

        /* Outside the heap that was walked, it can be another allocator's. */
        known->found = block != NO_BLOCK                 ? kind_key_of_block(keys, block)
                       : zone && zone->kind == ZONE_HEAP ? FOUND_FREED
                                                         : FOUND_UNKNOWN;
        if (known->kind_if_changed && block != NO_BLOCK && known->found != known->kind_if_changed) {
            known->found = FOUND_FREED;
            known->stack = 0;
        }
    }
    extend_proofs(traced);
}

static enum witness_rank rank_of(const struct origins *origins, const struct traced_node *node)
{
    if (node->traced->is_guess)
        return RANK_OF_GUESS;
    return is_part(&origins->graph->blocks, node->traced, node->block) ? RANK_OF_PART
                                                                       : RANK_OF_BLOCK;
}

static void keep_highest_ranks(struct origins *origins, const struct table *well_sampled)
{
    struct table highest = TABLE_OF(enum witness_rank);
    uint64_t last_address = 0;
    size_t kept = 0;

    array_each (node, &origins->traced) {
        enum witness_rank *rank = table_put(&highest, node->traced->found);

        *rank = MAX(*rank, rank_of(origins, node));
    }
    array_each (node, &origins->traced) {
        enum witness_rank rank = rank_of(origins, node);

        if (rank < *(enum witness_rank *)table_put(&highest, node->traced->found) ||
            (rank == RANK_OF_GUESS &&
             !(well_sampled && table_find(well_sampled, node->traced->found))) ||
            node->traced->address == last_address)
            continue;
        last_address = node->traced->address;
        origins->traced.items[kept++] = *node;
    }
    origins->traced.count = kept;
    table_free(&highest);
}

void origins_init(struct origins *origins, const struct graph *graph,
                  const struct traced_blocks *traced)
{
    *origins = (struct origins){.graph = graph,
                                .kinds = TABLE_OF(struct kind),
                                .has_kinds = memory_new(graph->labels.texts.count, sizeof(bool))};
    array_each (known, &traced->list) {
        uint32_t block = known->stack ? block_of(&graph->blocks, known) : NO_BLOCK;

        if (block != NO_BLOCK)
            *array_add(&origins->traced) = (struct traced_node){block, known->stack, known};
    }
    if (origins->traced.count)
        qsort(origins->traced.items, origins->traced.count, sizeof(struct traced_node), by_address);
    keep_highest_ranks(origins, traced->well_sampled);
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
        uint64_t size = rank_of(origins, node) == RANK_OF_PART
                            ? node->traced->size
                            : block_size(&origins->graph->blocks, node->block);

        witness.kind = node->traced->kind;
        witness.origin = node->stack;
        witness.count = 1;
        witness.bytes = (uint64_t)((double)size * node->traced->weight);
        witness_list_add(out, &witness);
    }
}

struct origin origins_next(struct origins *origins, uint32_t block)
{
    const struct traced_node *traced = origins->traced.items;

    while (origins->next < origins->traced.count && traced[origins->next].block < block)
        origins->next++;
    if (origins->next < origins->traced.count && traced[origins->next].block == block &&
        traced[origins->next].traced->kind == WITNESS_BLOCK &&
        rank_of(origins, &traced[origins->next]) == RANK_OF_BLOCK)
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
