/* Gives the blocks of a Python process the types of their objects. */
#pragma once

#include "runtime/python/objects.h"
#include "scan/graph.h"

struct python_types {
    const struct python *python;
    struct scanned_memory_reader reader;
    struct graph *graph;
    struct table known;    /* by the address of what may be a type */
    struct table by_label; /* what the types with that label are like */
};

struct python_types python_types_new(const struct python *python, struct process_image *image,
                                     struct graph *graph);
void python_types_free(struct python_types *types);
/* Sets a block's label and layout if it holds an object. `words` are its first `size` bytes, and
 * more are read if need be. */
void python_types_label(struct python_types *types, uint32_t block, const uint64_t *words,
                        size_t size);

enum python_word {
    WORD_HOLDS,
    WORD_LIKELY_STALE,
    WORD_HOLDS_NOTHING,
};

/* What a pointer at that offset of a labelled block means. */
enum python_word python_types_word(const struct python_types *types, uint32_t block,
                                   uint64_t offset);
/* The flags of the type of a labelled block's object, if that can hold others; or else 0. */
uint32_t python_types_flags(const struct python_types *types, uint32_t block);
