#include "process/layout.h"

#include "shared.h"

#include <string.h>

/* The first current mapping that ends above `address`. */
static size_t first_above(const struct layout *layout, uint64_t address)
{
    return array_count_while(mapping, &layout->current, mapping->end <= address);
}

static void insert_at(struct layout *layout, size_t index, struct exec_mapping mapping)
{
    array_add(&layout->current);

    struct exec_mapping *at = &layout->current.items[index];
    memmove(at + 1, at, (layout->current.count - 1 - index) * sizeof(*at));
    *at = mapping;
}

static struct exec_mapping remove_at(struct layout *layout, size_t index)
{
    struct exec_mapping *at = &layout->current.items[index];
    struct exec_mapping removed = *at;

    memmove(at, at + 1, (--layout->current.count - index) * sizeof(*at));
    return removed;
}

static struct exec_mapping part_of(struct exec_mapping mapping, uint64_t start, uint64_t end)
{
    if (mapping.module) {
        mapping.module->users++;
        mapping.offset += start - mapping.start;
    }
    mapping.start = start;
    mapping.end = end;
    return mapping;
}

static bool same_meaning(const struct exec_mapping *a, const struct exec_mapping *b)
{
    return a->module == b->module && a->bias == b->bias;
}

void layout_add(struct layout *layout, const struct exec_mapping *mapping, uint64_t time)
{
    size_t index = first_above(layout, mapping->start);
    const struct exec_mapping *known =
        index < layout->current.count ? &layout->current.items[index] : NULL;

    if ((known && known->start <= mapping->start && known->end >= mapping->end &&
         same_meaning(known, mapping)) ||
        layout->current.count + 2 > MAX_MAPPINGS) {
        module_release(mapping->module);
        return;
    }

    while (index < layout->current.count && layout->current.items[index].start < mapping->end) {
        struct exec_mapping old = remove_at(layout, index);

        if (old.start < mapping->start)
            insert_at(layout, index++, part_of(old, old.start, mapping->start));
        if (old.end > mapping->end)
            insert_at(layout, index, part_of(old, mapping->end, old.end));
        if (same_meaning(&old, mapping)) {
            module_release(old.module);
        } else {
            old.until_ns = time;
            *array_add(&layout->retired) = old;
            layout->replaced = true;
        }
    }
    insert_at(layout, index, *mapping);
    layout->changed = true;
}

void layout_retire_unless(struct layout *layout, const struct layout *present, uint64_t time)
{
    size_t kept = 0;

    array_each (mapping, &layout->current) {
        size_t index = first_above(present, mapping->start);

        if (index < present->current.count && present->current.items[index].start < mapping->end) {
            layout->current.items[kept++] = *mapping;
            continue;
        }
        mapping->until_ns = time;
        *array_add(&layout->retired) = *mapping;
        layout->changed = layout->replaced = true;
    }
    layout->current.count = kept;
}

struct exec_mapping *layout_find(const struct layout *layout, uint64_t address, uint64_t time)
{
    struct exec_mapping *found = NULL;
    size_t index = first_above(layout, address);

    if (index < layout->current.count && layout->current.items[index].start <= address)
        found = &layout->current.items[index];
    /* Of those replaced after `time`, the first to go was there then. */
    for (index = layout->retired.count;
         index && layout->retired.items[index - 1].until_ns > time;) {
        struct exec_mapping *retired = &layout->retired.items[--index];

        if (address >= retired->start && address < retired->end)
            found = retired;
    }
    return found;
}

void layout_copy(struct layout *layout, const struct layout *from, uint64_t time)
{
    array_each (mapping, &from->current)
        *array_add(&layout->current) = part_of(*mapping, mapping->start, mapping->end);
    for (size_t i = from->retired.count; i && from->retired.items[i - 1].until_ns > time; i--) {
        const struct exec_mapping *retired = &from->retired.items[i - 1];
        struct exec_mapping copy = part_of(*retired, retired->start, retired->end);

        layout_add(layout, &copy, 0);
    }
    layout->changed = true;
}

void layout_forget_before(struct layout *layout, uint64_t time)
{
    size_t kept = 0;

    array_each (mapping, &layout->retired) {
        if (mapping->until_ns < time)
            module_release(mapping->module);
        else
            layout->retired.items[kept++] = *mapping;
    }
    layout->retired.count = kept;
}

void layout_free(struct layout *layout)
{
    array_each (mapping, &layout->current)
        module_release(mapping->module);
    layout_forget_before(layout, UINT64_MAX);
    array_free(&layout->current);
    array_free(&layout->retired);
}
