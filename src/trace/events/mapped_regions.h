/* The anonymous mappings that a process has made and not yet unmapped. */
#pragma once

#include "base/base.h"

struct mapped_region {
    uint64_t start;
    uint64_t end;
    uint32_t stack;
    uint32_t born; /* epoch */
};

/* All zeroes is an empty set. */
struct mapped_regions {
    void *tree;
};

/* It must overlap none that is there. */
void regions_add(struct mapped_regions *regions, struct mapped_region region);
/* Tells `removed` of each part that goes, and by how many the number of regions changes with it:
 * -1 for a whole one, 0 for an end and 1 for a hole. Returns whether there was any. */
bool regions_remove(struct mapped_regions *regions, uint64_t start, uint64_t end,
                    void (*removed)(const struct mapped_region *part, int change, void *context),
                    void *context);
void regions_free(struct mapped_regions *regions);
