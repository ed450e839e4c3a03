/* Gives the blocks of a Python process the types of their objects. */
#pragma once

#include "runtime/python/objects.h"
#include "scan/graph.h"

struct python_types {
    const struct python *python;
    struct scanned_memory_reader reader;
    struct graph *graph;
    struct table known;    /* by the address of what may be a type */
    struct table by_label; /* the address of a type that has it */
};

struct python_types python_types_new(const struct python *python, struct process_image *image,
                                     struct graph *graph);
void python_types_free(struct python_types *types);
/* Sets a block's label and layout if it holds an object. `words` are its first `size` bytes, and
 * more are read if need be. */
void python_types_label(struct python_types *types, uint32_t block, const uint64_t *words,
                        size_t size);
/* Whether a pointer at that offset of a labelled block keeps nothing alive. */
bool python_types_is_weak(const struct python_types *types, uint32_t block, uint64_t offset);
/* Once the edges are known, labels the blocks in which dicts and lists keep their contents. */
void python_types_label_parts(struct python_types *types);
