/* The anonymous mappings that a process has made and not yet unmapped. */
#pragma once

#include "base/base.h"

struct anonymous_mapping {
    uint64_t start;
    uint64_t end;
    uint32_t stack;
    uint32_t born; /* epoch */
};

/* All zeroes is an empty set. */
struct anonymous_mappings {
    void *tree;
};

/* It must overlap none that is there. */
void anonymous_mappings_add(struct anonymous_mappings *mappings, struct anonymous_mapping mapping);
/* Tells `removed` of each part that goes, and by how many the number of mappings changes with it:
 * -1 for a whole one, 0 for an end and 1 for a hole. Returns whether there was any. */
bool anonymous_mappings_remove(struct anonymous_mappings *mappings, uint64_t start, uint64_t end,
                               void (*removed)(const struct anonymous_mapping *part, int change,
                                               void *context),
                               void *context);
void anonymous_mappings_free(struct anonymous_mappings *mappings);
