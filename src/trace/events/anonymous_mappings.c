#include "trace/events/anonymous_mappings.h"

#include <search.h>
#include <stdlib.h>

/* Regions that overlap are equal, so a search finds one that a range touches. */
static int by_address(const void *left, const void *right)
{
    const struct anonymous_mapping *a = left, *b = right;

    return (a->start >= b->end) - (a->end <= b->start);
}

void anonymous_mappings_add(struct anonymous_mappings *mappings, struct anonymous_mapping mapping)
{
    struct anonymous_mapping *copy = memory_copy(&mapping, sizeof(mapping));
    struct anonymous_mapping **node = tsearch(copy, &mappings->tree, by_address);

    if (!node || *node != copy)
        free(copy);
}

bool anonymous_mappings_remove(struct anonymous_mappings *mappings, uint64_t start, uint64_t end,
                               void (*removed)(const struct anonymous_mapping *part, int change,
                                               void *context),
                               void *context)
{
    const struct anonymous_mapping range = {.start = start, .end = end};
    bool any = false;

    for (struct anonymous_mapping **node;
         start < end && (node = tfind(&range, &mappings->tree, by_address));) {
        struct anonymous_mapping *found = *node, whole = *found, part = whole;

        tdelete(found, &mappings->tree, by_address);
        free(found);
        if (whole.start < start) {
            anonymous_mappings_add(
                mappings, (struct anonymous_mapping){whole.start, start, whole.stack, whole.born});
            part.start = start;
        }
        if (whole.end > end) {
            anonymous_mappings_add(
                mappings, (struct anonymous_mapping){end, whole.end, whole.stack, whole.born});
            part.end = end;
        }
        removed(&part, (whole.start < start) + (whole.end > end) - 1, context);
        any = true;
    }
    return any;
}

void anonymous_mappings_free(struct anonymous_mappings *mappings)
{
    tdestroy(mappings->tree, free);
    mappings->tree = NULL;
}
