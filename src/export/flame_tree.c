#include "flame_tree.h"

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
    struct table indexes; /* hash of a node's caller, name and kind to its uint32_t index */
};

/* A recording can hold any numbers. */
static uint64_t saturating_add(uint64_t sum, uint64_t term)
{
    return sum + term < sum ? UINT64_MAX : sum + term;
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

/* Takes over `text`, and gives the tree's one copy of it. */
static const char *own_label(struct flame_tree *tree, char *text)
{
    for (uint64_t key = hash_bytes(text, strlen(text), 0);; key++) {
        char **label = table_put(&tree->labels, key);

        if (!*label)
            return *label = text;
        if (!strcmp(*label, text)) {
            free(text);
            return *label;
        }
    }
}

static enum flame_kind kind_of(const struct catalog *catalog, const struct call *call)
{
    const struct module *module = catalog_module_of(catalog, call);

    if (!strcmp(catalog_name(catalog, call->source.function), PROBES_FRAME))
        return FLAME_MARK;
    if (module && !strcmp(module->path, KERNEL_MODULE_PATH))
        return FLAME_KERNEL;
    return call->inlined ? FLAME_INLINED : FLAME_FUNCTION;
}

static uint32_t add_label(struct builder *builder, uint32_t caller, char *text)
{
    return callee_of(builder, caller, own_label(builder->tree, text), FLAME_LABEL);
}

/* The frames that begin a folded line. Gives the last, or the root. */
static uint32_t add_labels(struct builder *builder, const struct answer *answer,
                           const struct stack *stack)
{
    const struct catalog *catalog = answer->profile->catalog;
    const struct process_definition *process = catalog_process(catalog, stack->process);
    bool whole_machine = answer->ledger->sampling.whole_machine;
    uint32_t index = 0;

    if (answer->ledger->all.processes > 1 || whole_machine)
        index = add_label(builder, index, text_format("%s (%d)", process->name, process->pid));
    if (whole_machine && *process->cgroup) {
        struct container container = container_of_cgroup(process->cgroup);

        index = add_label(builder, index, text_format("[cgroup %s]", process->cgroup));
        if (*container.id)
            index = add_label(builder, index, text_format("[container %.12s]", container.id));
    }
    if (answer->profile->split_threads && stack->thread)
        index = add_label(
            builder, index,
            text_format("[thread %s (%d)]", catalog_thread_name(catalog, stack), stack->thread));
    return index;
}

static void add_entry(struct builder *builder, const struct answer *answer,
                      const struct profile_entry *entry, struct calls *calls)
{
    const struct catalog *catalog = answer->profile->catalog;
    uint32_t index = add_labels(builder, answer, entry->stack);

    catalog_calls(catalog, entry->stack, calls);
    if (entry->stack->ending != STACK_WHOLE || !calls->list.count)
        index = callee_of(builder, index, "[truncated]", FLAME_TRUNCATED);
    for (size_t i = calls->list.count; i-- > 0;) {
        const struct call *call = &calls->list.items[i];

        index = callee_of(builder, index, catalog_name(catalog, call->source.function),
                          kind_of(catalog, call));
    }
    if (entry->off_cpu)
        index = callee_of(builder, index, OFF_CPU_FRAME, FLAME_MARK);

    struct node *leaf = &builder->nodes.items[index];
    leaf->value = saturating_add(leaf->value, (uint64_t)entry->value);
    leaf->estimate |= entry->estimate;
}

static void add_to(struct node *sum, const struct node *term)
{
    sum->value = saturating_add(sum->value, term->value);
    sum->estimate |= term->estimate;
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
        struct node node = builder->nodes.items[i];

        if (dropped[i] && !dropped[node.caller]) {
            uint32_t rest = callee_of(builder, node.caller, "[narrower frames]", FLAME_REST);

            add_to(&builder->nodes.items[rest], &node);
        }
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

static void lay_out(struct builder *builder, uint32_t *chosen, size_t count)
{
    const struct node *nodes = builder->nodes.items;
    uint32_t *first_callee = memory_new(builder->nodes.count, sizeof(*first_callee));
    struct level *path = memory_new(count + 1, sizeof(*path));
    uint32_t depth = 1;

    qsort_r(chosen, count, sizeof(*chosen), by_caller_and_name, builder->nodes.items);
    for (size_t i = count; i-- > 0;)
        first_callee[nodes[chosen[i]].caller] = (uint32_t)i;
    *array_add(&builder->tree->flames) =
        (struct flame){nodes->name, FLAME_LABEL, 0, 0, nodes->value, nodes->estimate};
    while (depth) {
        struct level *level = &path[depth - 1];

        if (level->next == count || nodes[chosen[level->next]].caller != level->node) {
            depth--;
            continue;
        }

        uint32_t index = chosen[level->next++];
        const struct node *node = &nodes[index];
        *array_add(&builder->tree->flames) = (struct flame){
            node->name, node->kind, depth, level->start, node->value, node->estimate};
        path[depth++] = (struct level){index, first_callee[index], level->start};
        level->start = saturating_add(level->start, node->value);
    }
    free(path);
    free(first_callee);
}

void flame_tree_build(const struct answer *answer, struct flame_tree *out)
{
    struct builder builder = {.tree = out, .indexes = TABLE_OF(uint32_t)};
    struct calls calls = {0};

    *out = (struct flame_tree){.labels = TABLE_OF(char *)};
    *array_add(&builder.nodes) = (struct node){.name = "all", .kind = FLAME_LABEL};
    array_each (entry, &answer->profile->entries)
        if (entry->value > 0)
            add_entry(&builder, answer, entry, &calls);
    for (size_t i = builder.nodes.count - 1; i > 0; i--)
        add_to(&builder.nodes.items[builder.nodes.items[i].caller], &builder.nodes.items[i]);

    uint32_t *chosen = memory_new(builder.nodes.count, sizeof(*chosen));
    lay_out(&builder, chosen, choose(&builder, chosen));
    free(chosen);
    array_free(&calls.list);
    array_free(&builder.nodes);
    table_free(&builder.indexes);
}

void flame_tree_free(struct flame_tree *tree)
{
    table_each (slot, &tree->labels)
        free(*(char **)table_value(&tree->labels, slot));
    table_free(&tree->labels);
    array_free(&tree->flames);
}
