#include "scan/holders.h"

#include <string.h>

#define DEEPEST_STEP 14
/* The numbers above are kept for roots. */
#define MOST_BLOCK_STEPS 56000
#define MOST_CHILDREN (1U << 18)
/* An untyped block with this many pointers is an array, whose size says little and changes. */
#define ARRAY_POINTERS 16
#define ARRAY_BYTES 512
/* Unrelated structures seldom point to each other from the same word so many times in a row. */
#define CHAIN_LENGTH 8
/* Nor do so many sizes of block under one holder point to each other's sizes. */
#define LINKED_SIBLINGS 4
/* Looking for one waits for memory at each link, so after a while only some blocks are tried. */
#define CHAIN_TRY_PERIOD 251
#define NO_WORD SHAPE_WORDS
#define PREFETCH_DISTANCE 8UL

void holders_init(struct holders *holders, struct graph *graph)
{
    *holders = (struct holders){
        .graph = graph, .children = TABLE_OF(uint16_t), .linked_siblings = TABLE_OF(unsigned)};
    array_add(&holders->steps)->is_root = true;
    holders_root(holders, 0, LABEL_OTHER, RANK_MAPPING);
}

void holders_free(struct holders *holders)
{
    array_free(&holders->steps);
    array_free(&holders->waiting);
    array_free(&holders->postponed);
    table_free(&holders->children);
    table_free(&holders->linked_siblings);
}

static uint16_t add_step(struct holders *holders, uint16_t parent, uint16_t label)
{
    struct step above = holders->steps.items[parent];

    *array_add(&holders->steps) = (struct step){
        .parent = parent, .label = label, .depth = above.depth + 1, .rank = above.rank};
    return (uint16_t)(holders->steps.count - 1);
}

static uint64_t child_key(uint16_t parent, uint16_t label, bool is_leaf, bool is_root)
{
    return (uint64_t)parent << 18 | (uint64_t)label << 2 | (uint64_t)is_leaf << 1 | is_root;
}

uint16_t holders_root(struct holders *holders, uint16_t parent, uint16_t label, enum root_rank rank)
{
    uint16_t *root = table_put(&holders->children, child_key(parent, label, false, true));

    if (!*root && holders->steps.count > UINT16_MAX)
        return 1;
    if (!*root) {
        *root = add_step(holders, parent, label);
        holders->steps.items[*root].rank = (uint8_t)rank;
        holders->steps.items[*root].is_root = true;
    }
    return *root;
}

void holders_flatten(struct holders *holders, uint16_t root)
{
    holders->steps.items[root].depth = DEEPEST_STEP - 1;
}

uint16_t *holders_first_alike(const struct holders *holders)
{
    uint16_t *firsts = memory_new(holders->steps.count, sizeof(*firsts));
    struct table paths = TABLE_OF(uint16_t);

    for (size_t i = 1; i < holders->steps.count; i++) {
        const struct step *step = &holders->steps.items[i];
        uint16_t *first = table_put(&paths, child_key(firsts[step->parent],
                                                      step->is_mixed ? LABEL_LINKED : step->label,
                                                      false, step->is_root));

        firsts[i] = *first = *first ?: (uint16_t)i;
    }
    table_free(&paths);
    return firsts;
}

/* A label may come twice on a path, as for a table of tables. A third time is recursion. */
static uint16_t repeated_step(const struct holders *holders, uint16_t parent, uint16_t label)
{
    uint16_t nearest = 0;

    for (uint16_t at = parent; !holders->steps.items[at].is_root;
         at = holders->steps.items[at].parent) {
        if (holders->steps.items[at].label != label)
            continue;
        if (nearest)
            return nearest;
        nearest = at;
    }
    return 0;
}

static uint16_t choose_step(struct holders *holders, uint16_t parent, uint16_t label, bool is_leaf)
{
    struct step above = holders->steps.items[parent];
    uint16_t repeated = is_leaf ? 0 : repeated_step(holders, parent, label);
    const uint16_t *twin =
        table_find(&holders->children, child_key(parent, label, !is_leaf, false));

    if (!above.is_root && above.label == label)
        return parent;
    if (repeated)
        return repeated;
    if (twin && holders->steps.items[*twin].parent == parent)
        return *twin;
    if (above.depth < DEEPEST_STEP && holders->steps.count < MOST_BLOCK_STEPS)
        return add_step(holders, parent, label);
    holders->steps.items[parent].is_mixed |= !above.is_root;
    return parent;
}

static bool is_array(const struct graph *graph, uint32_t block)
{
    return graph_edge_count(graph, block) >= ARRAY_POINTERS &&
           graph->labels.is_size.items[graph->nodes[block].label] &&
           block_size(&graph->blocks, block) >= ARRAY_BYTES;
}

static uint16_t child_step(struct holders *holders, uint16_t parent, uint16_t label, bool is_leaf)
{
    uint64_t key = child_key(parent, label, is_leaf, false);
    uint64_t *recent = &holders->recent[(key ^ key >> 15) % RECENT_CHILDREN];

    if (*recent >> 16 == key)
        return (uint16_t)*recent;

    const uint16_t *known = table_find(&holders->children, key);
    uint16_t step = known ? *known : choose_step(holders, parent, label, is_leaf);
    if (!known && holders->children.count < MOST_CHILDREN)
        *(uint16_t *)table_put(&holders->children, key) = step;
    *recent = key << 16 | step;
    return step;
}

static uint16_t step_below(struct holders *holders, uint16_t parent, uint32_t block)
{
    const struct graph *graph = holders->graph;

    return child_step(holders, parent,
                      is_array(graph, block) ? LABEL_ARRAY : graph->nodes[block].label,
                      !graph_edge_count(graph, block));
}

uint16_t holders_step_for(struct holders *holders, uint16_t parent, uint16_t label)
{
    return child_step(holders, parent, label, false);
}

uint16_t holders_step_of_young(struct holders *holders, uint16_t parent, uint64_t size,
                               size_t pointers)
{
    return pointers >= ARRAY_POINTERS && size >= ARRAY_BYTES
               ? child_step(holders, parent, LABEL_ARRAY, false)
               : parent;
}

static bool starts_chain(const struct graph *graph, uint32_t block, unsigned word)
{
    uint32_t chain[CHAIN_LENGTH] = {block};

    for (size_t length = 1; length < CHAIN_LENGTH; length++) {
        chain[length] = graph_field(graph, chain[length - 1], word);
        if (chain[length] == NO_BLOCK || (graph->nodes[chain[length]].flags & BLOCK_HELD) ||
            is_array(graph, chain[length]))
            return false;
        for (size_t i = 0; i < length; i++)
            if (chain[i] == chain[length])
                return false;
    }
    return true;
}

/* The chains of a hash table are short, but their later nodes are like the first ones. */
static bool links_siblings(struct holders *holders, struct step *step, uint16_t label,
                           unsigned word)
{
    if (!table_find(&holders->children, child_key(step->parent, label, false, false)))
        return false;

    unsigned *count = table_put(&holders->linked_siblings, (uint64_t)step->parent << 8 | word);
    *count += !(step->sibling_links >> word & 1);
    step->sibling_links |= (uint16_t)(1U << word);
    return *count >= LINKED_SIBLINGS;
}

/* Nodes of one size fold by their label. This is for those whose sizes or types differ. Python's
 * objects all point to each other's kinds, so that makes no chain. */
static bool is_link(struct holders *holders, uint32_t from, uint32_t to, unsigned word)
{
    const struct graph *graph = holders->graph;
    struct step *step = &holders->steps.items[graph->nodes[from].step];

    if (word == NO_WORD || step->is_root || step->label == LABEL_ARRAY ||
        graph_layout(graph, from) || graph_layout(graph, to) ||
        graph->nodes[to].label == step->label)
        return false;
    if (!(step->links >> word & 1) &&
        ((++step->chain_tries > CHAIN_TRY_PERIOD && step->chain_tries % CHAIN_TRY_PERIOD) ||
         !(links_siblings(holders, step, graph->nodes[to].label, word) ||
           starts_chain(graph, from, word))))
        return false;
    step->links |= (uint16_t)(1U << word);
    step->is_mixed = true;
    return true;
}

static void place(struct holders *holders, uint32_t block, uint16_t step)
{
    struct graph *graph = holders->graph;

    graph->nodes[block].flags |= BLOCK_HELD | BLOCK_ALIVE;
    graph->nodes[block].step = step;
    if (graph_edge_count(graph, block))
        *array_add(&holders->waiting) = block;
}

static void follow_edges(struct holders *holders, uint32_t block)
{
    struct graph *graph = holders->graph;
    unsigned shape = graph->nodes[block].shape;
    uint16_t step = graph->nodes[block].step;
    bool postpones =
        (graph->nodes[block].flags & BLOCK_HAS_WEAK_EDGE) && !holders->follows_weak_edges;

    if (postpones)
        *array_add(&holders->postponed) = block;
    graph_each_edge (edge, graph, block) {
        unsigned word = shape ? (unsigned)__builtin_ctz(shape) : NO_WORD;

        if (holders->image && !image_proceed_at(holders->image, ++holders->followed))
            return;
        shape &= shape - 1;
        if (edge + PREFETCH_DISTANCE < end_)
            __builtin_prefetch(&graph->nodes[edge[PREFETCH_DISTANCE]]);
        if (!(graph->nodes[*edge].flags & BLOCK_HELD) &&
            !(postpones && graph_edge_is_weak(graph, edge)))
            place(holders, *edge,
                  is_link(holders, block, *edge, word) ? step : step_below(holders, step, *edge));
    }
}

/* A block's node leads to its edges, and those to other nodes, so each is fetched a stage ahead.
 * GCC would drop the call of a function that only prefetches. */
__attribute__((always_inline)) static inline void prefetch_ahead(const struct graph *graph,
                                                                 const uint32_t *waiting)
{
    unsigned count = 0;

    __builtin_prefetch(&graph->nodes[waiting[3 * PREFETCH_DISTANCE]]);
    __builtin_prefetch(
        &graph->edges.items[graph->nodes[waiting[2 * PREFETCH_DISTANCE]].first_edge]);
    graph_each_edge (edge, graph, waiting[PREFETCH_DISTANCE]) {
        __builtin_prefetch(&graph->nodes[*edge]);
        if (++count == PREFETCH_DISTANCE)
            break;
    }
}

/* Breadth first, so that each path is a shortest one. */
static void follow_waiting(struct holders *holders)
{
    __typeof__(&holders->waiting) waiting = &holders->waiting;

    for (size_t next = 0; next < waiting->count;) {
        if (holders->image && image_has_ended(holders->image))
            break;
        if (next + 3 * PREFETCH_DISTANCE < waiting->count)
            prefetch_ahead(holders->graph, &waiting->items[next]);
        follow_edges(holders, waiting->items[next++]);
        if (next > waiting->count / 2) {
            waiting->count -= next;
            memmove(waiting->items, waiting->items + next, waiting->count * sizeof(uint32_t));
            next = 0;
        }
    }
    waiting->count = 0;
}

void holders_offer(struct holders *holders, uint32_t block, uint16_t root)
{
    uint16_t *best = &holders->graph->nodes[block].step;

    if (!*best || holders->steps.items[root].rank < holders->steps.items[*best].rank)
        *best = root;
}

void holders_hold_offered(struct holders *holders, enum root_rank rank)
{
    struct graph *graph = holders->graph;

    for (uint32_t block = 0; block < block_count(&graph->blocks); block++) {
        uint16_t root = graph->nodes[block].step;

        if (root && !(graph->nodes[block].flags & BLOCK_HELD) &&
            holders->steps.items[root].rank == rank)
            place(holders, block, step_below(holders, root, block));
    }
    follow_waiting(holders);
    array_free(&holders->waiting);
}

void holders_follow_weak_edges(struct holders *holders)
{
    holders->follows_weak_edges = true;
    array_each (block, &holders->postponed)
        *array_add(&holders->waiting) = *block;
    array_free(&holders->postponed);
    follow_waiting(holders);
}

void holders_hold(struct holders *holders, uint32_t block, uint16_t step)
{
    if (block == NO_BLOCK || (holders->graph->nodes[block].flags & BLOCK_HELD))
        return;
    place(holders, block, step_below(holders, step, block));
    follow_waiting(holders);
}
