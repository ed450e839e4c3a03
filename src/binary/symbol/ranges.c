#include "binary/symbol/ranges.h"

#include <stdlib.h>

/* Bounds a search, however a file nests its ranges. */
#define MAX_NESTING 1024

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t value)
{
    if (start < end)
        *array_add(&ranges->list) = (struct nested_range){start, end, value, RANGE_NONE};
}

static int compare_ranges(const void *left, const void *right)
{
    const struct nested_range *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

void ranges_sort(struct ranges *ranges, range_preference *prefer, const void *context)
{
    struct nested_range *items = ranges->list.items;
    uint32_t kept = 1;

    if (!ranges->list.count)
        return;
    qsort(items, ranges->list.count, sizeof(*items), compare_ranges);
    for (size_t i = 1; i < ranges->list.count; i++) {
        struct nested_range range = items[i], *last = &items[kept - 1];

        if (range.start == last->start && range.end == last->end) {
            if (!prefer || prefer(range.value, last->value, context))
                last->value = range.value;
            continue;
        }
        range.outer = kept - 1;
        while (range.outer != RANGE_NONE && items[range.outer].end <= range.start)
            range.outer = items[range.outer].outer;
        items[kept++] = range;
    }
    ranges->list.items = memory_resize(items, kept, sizeof(*items));
    ranges->list.count = ranges->list.capacity = kept;
}

uint32_t ranges_find(const struct ranges *ranges, uint64_t address)
{
    const struct nested_range *items = ranges->list.items;
    size_t begun = array_count_while(range, &ranges->list, range->start <= address);
    uint32_t index = begun ? begun - 1 : RANGE_NONE;

    for (int step = 0; index != RANGE_NONE && step < MAX_NESTING; step++) {
        if (address < items[index].end)
            return items[index].value;
        index = items[index].outer;
    }
    return RANGE_NONE;
}

void ranges_free(struct ranges *ranges)
{
    array_free(&ranges->list);
}
