#include "analysis/profile/frame_groups.h"

#include <stdlib.h>
#include <string.h>

static int largest_first(const void *left, const void *right)
{
    const struct frame_group *one = left, *other = right;

    if (one->amount.actual != other->amount.actual)
        return one->amount.actual < other->amount.actual ? 1 : -1;
    if (one->process != other->process)
        return one->process < other->process ? -1 : 1;
    return strcmp(one->name, other->name);
}

struct frame_groups frame_groups_of(const struct profile *profile, enum stack_end end)
{
    struct table places = TABLE_OF(size_t);
    struct frame_groups groups = {0};
    struct calls calls = {0};

    array_each (entry, &profile->entries) {
        catalog_calls(profile->catalog, entry->stack, &calls);

        size_t depth = calls.list.count;
        uint32_t name =
            depth ? calls.list.items[end == AT_LEAF ? 0 : depth - 1].source.function : 0;
        size_t *place = table_put(&places, (uint64_t)entry->stack->process << 32 | name);
        if (!*place)
            *place = groups.list.count + 1;

        struct frame_group *group =
            *place > groups.list.count ? array_add(&groups.list) : &groups.list.items[*place - 1];
        group->name = catalog_name(profile->catalog, name) ?: OTHER_LABEL;
        group->process = entry->stack->process;
        quantity_add(&group->amount, entry->amount, 1);
        scanned_blocks_add(&group->scanned, entry->scanned);
        *array_add(&group->entries) = entry;
    }
    if (groups.list.count)
        qsort(groups.list.items, groups.list.count, sizeof(*groups.list.items), largest_first);
    array_free(&calls.list);
    table_free(&places);
    return groups;
}

void frame_groups_free(struct frame_groups *groups)
{
    array_each (group, &groups->list)
        array_free(&group->entries);
    array_free(&groups->list);
}
