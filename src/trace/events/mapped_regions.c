#include "trace/events/mapped_regions.h"

#include <search.h>
#include <stdlib.h>

/* Regions that overlap are equal, so a search finds one that a range touches. */
static int by_address(const void *left, const void *right)
{
    const struct mapped_region *a = left, *b = right;

    return (a->start >= b->end) - (a->end <= b->start);
}

void regions_add(struct mapped_regions *regions, struct mapped_region region)
{
    struct mapped_region *copy = memory_copy(&region, sizeof(region));
    struct mapped_region **node = tsearch(copy, &regions->tree, by_address);

    if (!node || *node != copy)
        free(copy);
}

bool regions_remove(struct mapped_regions *regions, uint64_t start, uint64_t end,
                    void (*removed)(const struct mapped_region *part, int change, void *context),
                    void *context)
{
    const struct mapped_region range = {.start = start, .end = end};
    bool any = false;

    for (struct mapped_region **node;
         start < end && (node = tfind(&range, &regions->tree, by_address));) {
        struct mapped_region *found = *node, whole = *found, part = whole;

        tdelete(found, &regions->tree, by_address);
        free(found);
        if (whole.start < start) {
            regions_add(regions,
                        (struct mapped_region){whole.start, start, whole.stack, whole.born});
            part.start = start;
        }
        if (whole.end > end) {
            regions_add(regions, (struct mapped_region){end, whole.end, whole.stack, whole.born});
            part.end = end;
        }
        removed(&part, (whole.start < start) + (whole.end > end) - 1, context);
        any = true;
    }
    return any;
}

void regions_free(struct mapped_regions *regions)
{
    tdestroy(regions->tree, free);
    regions->tree = NULL;
}
