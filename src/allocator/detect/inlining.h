/* Notices an allocator whose fast path link-time optimisation has copied into its callers. */
#pragma once

#include "allocator/allocator.h"

struct slow_path {
    const struct allocator *allocator;
    const struct entry_point *entry;
};

/* Gives a table of the struct slow_path that code outside the allocator calls, by address. A probe
 * on one counts a loss, so a program that holds such code and never runs it is not blamed. */
struct table inlining_find_slow_paths(const struct object *object);
