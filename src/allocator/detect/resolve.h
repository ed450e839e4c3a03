/* Finds the entry points that a process's calls can reach. */
#pragma once

#include "allocator/allocator.h"

struct entry_binding {
    size_t file; /* index among the objects */
    const struct allocator *allocator;
    const struct entry_point *entry;
    uint64_t name; /* its key */
    struct symbol_definition definition;
    bool hidden; /* an earlier file defines the name, so few calls or none come here */
};

struct entry_bindings {
    ARRAY(struct entry_binding) list;  /* by file, then allocator, then the order of its lists */
    struct entry_point *named_entries; /* those that the user has described, or NULL */
};

/* `objects` are in the dynamic loader's search order. The caller frees the list. */
struct entry_bindings resolve_entry_points(struct object *const *objects, size_t count);
