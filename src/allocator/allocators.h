/* The table of allocators, and the questions that are asked of them all. */
#pragma once

#include "allocator/allocator.h"

/* Ends with NULL. */
extern const struct allocator *const allocators[];
/* Stands for any other code that defines malloc. */
extern const struct allocator unknown_allocator;

#define allocators_each(each) \
    for (const struct allocator *const *row_ = allocators, *(each); ((each) = *row_); row_++)
#define variants_each(variant, allocator)                                                      \
    for (const struct allocator_variant *(variant) = (allocator)->variants; (variant)->marker; \
         (variant)++)
/* Two loops in one, so `break` does not end it. */
#define entry_points_each(entry, variant)                                                  \
    for (const struct entry_point *const *list_ = (variant)->entry_lists; *list_; list_++) \
        for (const struct entry_point *(entry) = *list_; (entry)->name; (entry)++)

/* NULL if no row has that name. */
const struct allocator *allocator_named(const char *name);
/* NULL if the blocks that follow this rule have none. */
const struct block_headers *block_headers_of(enum size_rule rule);
/* Whether a symbol names an entry point, or a compiler's clone or cold part of one. */
bool entry_point_is_named(const char *symbol);
