/* Where a list or dict keeps its contents, which is a block apart that moves as it grows. */
#pragma once

#include "runtime/python/objects.h"

/* In words from the object's start. `flags` are its type's. */
static inline unsigned python_contents_field(uint32_t flags)
{
    return flags & TYPE_IS_DICT ? 4 : 3;
}

struct python_contents {
    uint64_t block;
    uint64_t first; /* entry */
    uint64_t count;
    size_t words; /* in each; a dict's entry ends with its key and its value */
};

struct python_contents python_contents_of(const struct python *python,
                                          const struct runtime_memory *memory, uint64_t object,
                                          uint32_t flags);
