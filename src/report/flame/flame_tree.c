#include "report/flame/flame_tree.h"

#include <stdlib.h>
#include <string.h>

/* A caller's index is below its callees'. The root is node 0. */
struct node {
    const char *name;
    uint64_t value;
    uint32_t caller;
    uint8_t kind;
    bool estimate;
};

struct builder {
    struct flame_tree *tree;
    ARRAY(struct node) nodes;
    struct table sides;   /* a node's index to struct side_amounts, in a comparison */
    struct table indexes; /* hash of a node's caller, name and kind to its uint32_t index */
};

/* A recording can hold any numbers. */
static uint64_t saturating_add(uint64_t sum, uint64_t term)
{
    return sum + term < sum ? UINT64_MAX : sum + term;
}

static void add_weight(struct node *node, uint64_t value, bool estimate)
{
    node->value = saturating_add(node->value, value);
    node->estimate |= estimate;
}

/* Equal names have one address. */
static uint32_t callee_of(struct builder *builder, uint32_t caller, const char *name,
                          enum flame_kind kind)
{
    const uint64_t identity[] = {(uintptr_t)name, (uint64_t)caller << 8 | kind};

    for (uint64_t key = hash_bytes(identity, sizeof(identity), 0);; key++) {
        uint32_t *index = table_put(&builder->indexes, key);

        if (!*index) {
            *index = (uint32_t)builder->nodes.count;
            *array_add(&builder->nodes) = (struct node){name, 0, caller, (uint8_t)kind, false};
        }

        const struct node *node = &builder->nodes.items[*index];
        if (node->caller == caller && node->name == name && node->kind == kind)
            return *index;
    }
}

static uint32_t labelled_callee_of(struct builder *builder, uint32_t caller, const char *text,
                                   enum flame_kind kind)
{
    struct catalog *labels = &builder->tree->labels;

    return callee_of(builder, caller, catalog_name(labels, catalog_add_name(labels, text)), kind);
}

static void add_entry(struct builder *builder, const struct report_input *input,
                      const struct profile_entry *entry, struct calls *calls)
{
    const struct catalog *catalog = input->profile->catalog;
    struct labels labels = labels_of(input, entry->stack);
    const char *root = label_of_root(entry->stack);
    uint32_t index = 0;

    for (size_t i = 0; i < labels.count; i++)
        index = labelled_callee_of(builder, index, labels.texts[i], FLAME_LABEL);
    labels_free(&labels);
    if (root)
        index = labelled_callee_of(builder, index, root, flame_kind_of_root(entry->stack));
    catalog_calls(catalog, entry->stack, calls);
    for (size_t i = calls->list.count; i-- > 0;) {
        const struct call *call = &calls->list.items[i];

        index = callee_of(builder, index, catalog_name(catalog, call->source.function),
                          flame_kind_of(catalog, call));
    }
    if (entry->off_cpu)
        index = callee_of(builder, index, OFF_CPU_FRAME, FLAME_MARK);
    add_weight(&builder->nodes.items[index], (uint64_t)entry->value, entry->estimate);
}

static void add_sides(struct builder *builder, uint32_t index, struct side_amounts term)
{
    struct side_amounts *sum = table_put(&builder->sides, index);

    for (size_t i = 0; i < COUNT_OF(term.amounts); i++)
        quantity_add(&sum->amounts[i], term.amounts[i], 1);
}

static void add_node(struct builder *builder, uint32_t to, uint32_t from)
{
    const struct node *term = &builder->nodes.items[from];
    const struct side_amounts *sides = table_find(&builder->sides, from);

    add_weight(&builder->nodes.items[to], term->value, term->estimate);
    if (sides)
        add_sides(builder, to, *sides);
}

/* A caller comes before its callees, so each start of this order is a tree. */
static int widest_first(const void *left, const void *right, void *context)
{
    const struct node *nodes = context;
    uint32_t one = *(const uint32_t *)left, other = *(const uint32_t *)right;

    if (nodes[one].value != nodes[other].value)
        return nodes[one].value < nodes[other].value ? 1 : -1;
    return (one > other) - (one < other);
}

static int by_caller_and_name(const void *left, const void *right, void *context)
{
    const struct node *nodes = context;
    const struct node *one = &nodes[*(const uint32_t *)left];
    const struct node *other = &nodes[*(const uint32_t *)right];

    if (one->caller != other->caller)
        return one->caller < other->caller ? -1 : 1;
    if ((one->kind == FLAME_REST) != (other->kind == FLAME_REST))
        return one->kind == FLAME_REST ? 1 : -1;

    int order = strcmp(one->name, other->name);
    return order ? order : one->kind - other->kind;
}

/* Fills `chosen` with the indexes of the nodes to draw, without the root. Returns how many. */
static size_t choose(struct builder *builder, uint32_t *chosen)
{
    size_t all = builder->nodes.count - 1;

    for (size_t i = 0; i < all; i++)
        chosen[i] = (uint32_t)i + 1;
    if (all <= MOST_FLAMES)
        return all;
    qsort_r(chosen, all, sizeof(*chosen), widest_first, builder->nodes.items);

    bool *dropped = memory_new(all + 1, sizeof(*dropped));
    for (size_t i = MOST_FLAMES; i < all; i++)
        dropped[chosen[i]] = true;
    for (size_t i = 1; i <= all; i++) {
        uint32_t caller = builder->nodes.items[i].caller;

        if (dropped[i] && !dropped[caller])
            add_node(builder, callee_of(builder, caller, "[narrower frames]", FLAME_REST),
                     (uint32_t)i);
    }
    free(dropped);
    builder->tree->merged = all - MOST_FLAMES;

    /* There are no more of these than were dropped, so they fit. */
    size_t count = MOST_FLAMES;
    for (size_t i = all + 1; i < builder->nodes.count; i++)
        chosen[count++] = (uint32_t)i;
    return count;
}

/* A frame whose callees are being laid out. */
struct level {
    uint32_t node;
    size_t next; /* in `chosen` */
    uint64_t start;
};

static void add_flame(struct builder *builder, uint32_t index, uint32_t depth, uint64_t start)
{
    const struct node *node = &builder->nodes.items[index];
    const struct side_amounts *sides = table_find(&builder->sides, index);
    struct flame *flame = array_add(&builder->tree->flames);

    *flame = (struct flame){node->name, node->kind,  depth,
                            start,      node->value, .estimate = node->estimate};
    if (sides)
        flame->sides = *sides;
}

static void lay_out(struct builder *builder, uint32_t *chosen, size_t count)
{
    const struct node *nodes = builder->nodes.items;
    uint32_t *first_callee = memory_new(builder->nodes.count, sizeof(*first_callee));
    struct level *path = memory_new(count + 1, sizeof(*path));
    uint32_t depth = 1;

    qsort_r(chosen, count, sizeof(*chosen), by_caller_and_name, builder->nodes.items);
    for (size_t i = count; i-- > 0;)
        first_callee[nodes[chosen[i]].caller] = (uint32_t)i;
    add_flame(builder, 0, 0, 0);
    while (depth) {
        struct level *level = &path[depth - 1];

        if (level->next == count || nodes[chosen[level->next]].caller != level->node) {
            depth--;
            continue;
        }

        uint32_t index = chosen[level->next++];
        add_flame(builder, index, depth, level->start);
        path[depth++] = (struct level){index, first_callee[index], level->start};
        level->start = saturating_add(level->start, nodes[index].value);
    }
    free(path);
    free(first_callee);
}

static struct builder begin(struct flame_tree *tree)
{
    struct builder builder = {
        .tree = tree, .sides = TABLE_OF(struct side_amounts), .indexes = TABLE_OF(uint32_t)};

    *tree = (struct flame_tree){0};
    catalog_init(&tree->labels);
    *array_add(&builder.nodes) = (struct node){.name = "all", .kind = FLAME_LABEL};
    return builder;
}

static void finish(struct builder *builder)
{
    uint32_t *chosen = memory_new(builder->nodes.count, sizeof(*chosen));

    for (uint32_t i = (uint32_t)builder->nodes.count - 1; i > 0; i--)
        add_node(builder, builder->nodes.items[i].caller, i);
    lay_out(builder, chosen, choose(builder, chosen));
    free(chosen);
    array_free(&builder->nodes);
    table_free(&builder->sides);
    table_free(&builder->indexes);
}

void flame_tree_build(const struct report_input *input, struct flame_tree *out)
{
    struct builder builder = begin(out);
    struct calls calls = {0};

    array_each (entry, &input->profile->entries)
        if (entry->value > 0)
            add_entry(&builder, input, entry, &calls);
    array_free(&calls.list);
    finish(&builder);
}

void flame_tree_of_changes(const struct changes *changes, struct flame_tree *out)
{
    struct builder builder = begin(out);

    array_each (change, &changes->list) {
        const struct difference *difference = &change->difference;
        uint32_t index = 0;

        for (size_t i = 0; i < change->depth; i++)
            index = callee_of(&builder, index, change->frames[i].name, change->frames[i].kind);
        add_weight(&builder.nodes.items[index],
                   (uint64_t)difference->values[difference->delta > 0 ? NEW : OLD],
                   change->estimates[OLD] || change->estimates[NEW]);
        add_sides(&builder, index, change->sides);
    }
    finish(&builder);
}

void flame_tree_free(struct flame_tree *tree)
{
    catalog_free(&tree->labels);
    array_free(&tree->flames);
}
