#include "app/session/scan_stacks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A longer path keeps its start and its last step. A recording can hold stacks of this depth. */
#define LONGEST_PATH 256

struct scan_naming {
    struct scan_stacks *stacks;
    const struct scan *scan;
    uint32_t process;
    uint32_t epoch;
    uint32_t *locations; /* of the scan's labels; 0 until one is used */
};

void scan_stacks_init(struct scan_stacks *stacks, struct catalog *catalog)
{
    *stacks = (struct scan_stacks){
        .catalog = catalog, .labels = TABLE_OF(uint32_t), .ids = TABLE_OF(uint32_t)};
}

void scan_stacks_free(struct scan_stacks *stacks)
{
    table_free(&stacks->labels);
    table_free(&stacks->ids);
    array_free(&stacks->frames.list);
}

static uint32_t location_called(struct scan_stacks *stacks, const char *text)
{
    uint32_t name = catalog_add_name(stacks->catalog, text);
    uint32_t *number = table_put(&stacks->labels, name);

    if (!*number) {
        *number = catalog_add_location(stacks->catalog, (struct frame){.kind = FRAME_LABEL}, true);
        catalog_add_line(stacks->catalog, (struct source_line){.function = name});
    }
    return *number;
}

static void add_marker(struct scan_stacks *stacks, const char *text)
{
    *array_add(&stacks->frames.list) = location_called(stacks, text);
}

static void add_label(struct scan_naming *naming, uint32_t label)
{
    const struct scan *scan = naming->scan;

    if (label >= scan->labels.count || !*scan->labels.items[label]) {
        add_marker(naming->stacks, OTHER_LABEL);
        return;
    }
    if (!naming->locations[label])
        naming->locations[label] = location_called(naming->stacks, scan->labels.items[label]);
    *array_add(&naming->stacks->frames.list) = naming->locations[label];
}

/* Gives the id of the stack that has the frames so far, and empties them. */
static uint32_t finish_stack(struct scan_naming *naming, enum stack_ending ending)
{
    struct scan_stacks *stacks = naming->stacks;
    struct stack stack = {.process = naming->process,
                          .ending = ending,
                          .depth = (uint32_t)stacks->frames.list.count,
                          .locations = stacks->frames.list.items,
                          /* It can be forgotten once no scan that is kept refers to it. */
                          .retired_in = naming->epoch};
    size_t size = stack.depth * sizeof(*stack.locations);
    uint64_t key = hash_bytes(stack.locations, size, (uint64_t)ending << 32 | stack.process);

    stacks->frames.list.count = 0;
    for (const uint32_t *id; (id = table_find(&stacks->ids, key)); key++) {
        const struct stack *known = catalog_stack(stacks->catalog, *id);

        if (known->process == stack.process && known->ending == ending &&
            known->depth == stack.depth && !memcmp(known->locations, stack.locations, size))
            return *id;
    }

    uint32_t id = FIRST_SCAN_STACK + stacks->made++;
    stack.locations = memory_copy(stack.locations, size);
    if (catalog_add_stack(stacks->catalog, id, stack))
        return 0;
    return *(uint32_t *)table_put(&stacks->ids, key) = id;
}

/* `origin` may be NULL. An inferred stack has a label at its root, so what it lacks is marked
 * below that. */
static uint32_t name_stack(struct scan_naming *naming, const struct scan_sum *sum,
                           const struct stack *origin)
{
    struct scan_stacks *stacks = naming->stacks;

    add_label(naming, sum->label);
    if (!origin) {
        add_marker(stacks, UNKNOWN_STACK_FRAME);
        return finish_stack(naming, STACK_WHOLE);
    }
    for (uint32_t i = 0; i < origin->depth; i++)
        *array_add(&stacks->frames.list) = origin->locations[i];
    if (!sum->is_inferred)
        return finish_stack(naming, origin->ending);
    if (origin->ending != STACK_WHOLE)
        add_marker(stacks, TRUNCATED_FRAME);
    add_marker(stacks, INFERRED_FRAME);
    return finish_stack(naming, STACK_WHOLE);
}

static uint32_t parent_of(const struct scan *scan, uint32_t step)
{
    uint32_t parent = scan->steps.items[step - 1].parent;

    return parent < step ? parent : 0;
}

static void add_path(struct scan_naming *naming, uint32_t last)
{
    const struct scan *scan = naming->scan;
    size_t left = 0;

    for (uint32_t step = last; step; step = parent_of(scan, step))
        left++;
    for (uint32_t step = last; step; step = parent_of(scan, step), left--) {
        if (step == last || left < LONGEST_PATH - 1)
            add_label(naming, scan->steps.items[step - 1].label);
        else if (left == LONGEST_PATH - 1)
            add_marker(naming->stacks, OTHER_LABEL);
    }
}

static uint32_t name_holder(struct scan_naming *naming, const struct scan_sum *sum)
{
    if (sum->holder && sum->holder <= naming->scan->steps.count) {
        add_path(naming, sum->holder);
    } else if (naming->scan->summary.depth == SCAN_WHOLE && !sum->is_lost) {
        add_label(naming, sum->label);
        add_marker(naming->stacks, UNKNOWN_HOLDER_FRAME);
    } else {
        return 0;
    }
    return finish_stack(naming, STACK_WHOLE);
}

/* NULL unless it is a traced stack that has frames. */
static const struct stack *find_origin(const struct scan_naming *naming, uint32_t id)
{
    const struct stack *origin =
        id && id < FIRST_SCAN_STACK ? catalog_stack(naming->stacks->catalog, id) : NULL;

    return origin && origin->depth ? origin : NULL;
}

static struct named_sum name_sum(struct scan_naming *naming, const struct scan_sum *sum)
{
    const struct stack *origin = find_origin(naming, sum->stack);
    struct named_sum named = {.is_lost = sum->is_lost,
                              .is_certain = sum->is_lost && sum->is_certain,
                              .total = sum->total,
                              .resident = sum->resident};

    if (origin) {
        named.origin = sum->stack;
        named.is_inferred = sum->is_inferred;
    }
    named.stack = name_stack(naming, sum, origin);
    named.holder = name_holder(naming, sum);
    return named;
}

static void name_witness(struct scan_naming *naming, struct scan_witness witness, struct scan *scan)
{
    const struct stack *origin = find_origin(naming, witness.origin);
    struct scan_sum kind = {
        .label = witness.label, .holder = witness.holder, .is_lost = witness.is_lost};

    if (!origin || origin->process != naming->process)
        return;
    witness.label = witness.part == PART_IN_USE ? name_stack(naming, &kind, NULL) : 0;
    witness.holder = witness.part == PART_IN_USE ? name_holder(naming, &kind) : 0;
    *array_add(&scan->named_witnesses) = witness;
}

void scan_stacks_name(struct scan_stacks *stacks, const struct epoch *epoch, uint32_t process,
                      struct scan *scan)
{
    struct scan_naming naming = {stacks, scan, process, epoch->number,
                                 memory_new(scan->labels.count + 1, sizeof(uint32_t))};

    scan->time_ns = epoch->end_ns;
    scan->taken_ns = MIN(scan->taken_ns, scan->time_ns);
    scan->named.count = scan->named_witnesses.count = 0;
    array_each (sum, &scan->sums)
        *array_add(&scan->named) = name_sum(&naming, sum);
    array_each (witness, &scan->witnesses)
        name_witness(&naming, *witness, scan);
    free(naming.locations);
}

static bool has_location(uint64_t name, void *number, void *catalog)
{
    (void)name;
    return ((const struct catalog *)catalog)->locations.items[*(uint32_t *)number - 1].line_count;
}

static bool has_stack(uint64_t key, void *id, void *catalog)
{
    (void)key;
    return catalog_stack(catalog, *(uint32_t *)id);
}

void scan_stacks_forget(struct scan_stacks *stacks)
{
    table_filter(&stacks->labels, has_location, stacks->catalog);
    table_filter(&stacks->ids, has_stack, stacks->catalog);
}
