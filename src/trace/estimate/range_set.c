#include "trace/estimate/range_set.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

/* Ranges that overlap are equal, so a search finds one that a range touches. */
static int by_address(const void *left, const void *right)
{
    const struct address_range *a = left, *b = right;

    return (a->start >= b->end) - (a->end <= b->start);
}

static void add_part(struct range_set *set, const void *item, struct address_range part)
{
    struct address_range *copy = memory_copy(item, set->item_size);

    *copy = part;

    struct address_range **node = tsearch(copy, &set->tree, by_address);
    if (node && *node == copy)
        set->count++;
    else
        free(copy);
}

void range_set_add(struct range_set *set, const void *item)
{
    add_part(set, item, *(const struct address_range *)item);
}

static struct address_range *find(const struct range_set *set, struct address_range range)
{
    struct address_range **node =
        range.start < range.end ? tfind(&range, &set->tree, by_address) : NULL;

    return node ? *node : NULL;
}

void *range_set_find(const struct range_set *set, uint64_t address)
{
    return find(set, (struct address_range){address, address + 1});
}

bool range_set_overlaps(const struct range_set *set, struct address_range range)
{
    return find(set, range);
}

bool range_set_remove(struct range_set *set, struct address_range range,
                      void (*removed)(const void *part, int change, void *context), void *context)
{
    bool any = false;

    for (struct address_range *found; (found = find(set, range)); any = true) {
        struct address_range whole = *found;

        tdelete(found, &set->tree, by_address);
        set->count--;
        if (whole.start < range.start)
            add_part(set, found, (struct address_range){whole.start, range.start});
        if (whole.end > range.end)
            add_part(set, found, (struct address_range){range.end, whole.end});
        *found = (struct address_range){MAX(whole.start, range.start), MIN(whole.end, range.end)};
        if (removed)
            removed(found, (whole.start < range.start) + (whole.end > range.end) - 1, context);
        free(found);
    }
    return any;
}

struct visitor {
    void (*visit)(void *item, void *context);
    void *context;
};

static void visit_node(const void *node, VISIT order, void *context)
{
    const struct visitor *visitor = context;

    if (order == postorder || order == leaf)
        visitor->visit(*(void *const *)node, visitor->context);
}

void range_set_each(const struct range_set *set, void (*visit)(void *item, void *context),
                    void *context)
{
    twalk_r(set->tree, visit_node, &(struct visitor){visit, context});
}

void range_set_free(struct range_set *set)
{
    tdestroy(set->tree, free);
    set->tree = NULL;
    set->count = 0;
}
