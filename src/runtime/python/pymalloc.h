/* The heap walker of pymalloc. */
#pragma once

#include "allocator/allocator.h"
#include "allocator/heap_walk.h"
#include "model/pooled_heap.h"
#include "runtime/python/python.h"

/* What its walk leaves in `heap_walk.memory`, for a process that has a Python that we know. */
struct python_heap {
    struct python python;
    struct pooled_heap pooled;
};

extern const struct allocator pymalloc_allocator;

/* Walks the arenas whose records are in that array, and notes in `pooled` what it learns. */
void pymalloc_walk_pools(struct heap_walk *walk, uint64_t array, struct pooled_heap *pooled);
