/* Items that each have a range of addresses, of which no two overlap. */
#pragma once

#include "model/address_range.h"

struct range_set {
    size_t item_size; /* an item begins with its struct address_range */
    size_t count;
    void *tree;
};

#define RANGE_SET_OF(type) ((struct range_set){.item_size = sizeof(type)})

/* Copies the item. It must overlap none that is there. */
void range_set_add(struct range_set *set, const void *item);
/* The item that holds the address, or NULL. */
void *range_set_find(const struct range_set *set, uint64_t address);
bool range_set_overlaps(const struct range_set *set, struct address_range range);
/* Cuts a range out of the items. Tells `removed`, which may be NULL, of each part that goes, and by
 * how many the number of items changes with it: -1 for a whole one, 0 for an end and 1 for a hole.
 * Returns whether there was any. */
bool range_set_remove(struct range_set *set, struct address_range range,
                      void (*removed)(const void *part, int change, void *context), void *context);
/* Visits the items by rising address. Their ranges and the set must not change meanwhile. */
void range_set_each(const struct range_set *set, void (*visit)(void *item, void *context),
                    void *context);
/* Leaves an empty set. */
void range_set_free(struct range_set *set);
