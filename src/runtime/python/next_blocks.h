/* Foresees which blocks pymalloc will hand out, and tells what it has put in one. */
#pragma once

#include "model/pooled_heap.h"
#include "runtime/python/python.h"

/* The free block of a class that comes after `ahead` others, or 0. If the class's pools run out
 * before that, it is a guess, in a pool that has no class yet. `class_share` is the part of the new
 * pools that go to this class. */
uint64_t pymalloc_block_ahead(const struct runtime_memory *memory, struct pool_roots roots,
                              unsigned size_class, uint64_t ahead, double class_share);

enum block_fit {
    FIT_NO_POOL, /* it lies in none that is in use */
    FIT_NONE,    /* no block of its pool starts there */
    FIT_BLOCK,
};

/* Gives the size too, for FIT_BLOCK. */
enum block_fit pymalloc_block_at(const struct runtime_memory *memory, uint64_t address,
                                 uint64_t *size);
/* LAYOUT_COUNT if the block cannot be read. */
enum object_layout python_layout_at(const struct python *python,
                                    const struct runtime_memory *memory, uint64_t block,
                                    uint64_t size);
