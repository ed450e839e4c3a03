/* Tells the Python object in a block, and its type. */
#pragma once

#include "model/pooled_heap.h"
#include "runtime/python/python.h"

#define PYTHON_TYPE_FIELD 8

/* Some of a type's flags. */
#define TYPE_IS_LIST (1U << 25)
#define TYPE_IS_STR (1U << 28)
#define TYPE_IS_DICT (1U << 29)

struct python_type {
    enum object_layout layout; /* of its objects; LAYOUT_BUFFER if it is no type */
    uint32_t flags;
    uint64_t basic_size;
    bool has_one_size; /* no object is larger than that */
    uint64_t name;     /* the address of a C string */
    uint64_t base;
};

struct python_type python_type_read(const struct python *python,
                                    const struct runtime_memory *memory, uint64_t address);
/* The flags of an object's type, or 0. */
uint32_t python_flags_of(const struct runtime_memory *memory, uint64_t object);
/* Fails unless the name and its terminator fit, and it is not empty. */
bool python_type_name(const struct runtime_memory *memory, const struct python_type *type,
                      char *name, size_t size);
bool python_type_is_weak_reference(const struct python *python, const struct runtime_memory *memory,
                                   struct python_type type);

/* An object's header ends within so many words of its block. */
#define OBJECT_HEADER_WORDS 6

/* It may return NULL for an address that is no type. */
typedef const struct python_type *python_type_finder(void *context, uint64_t address);

/* The type of the live object in a block of `size` bytes, or NULL. Only the words that lie in the
 * block are looked at. */
const struct python_type *python_object_in(const uint64_t *words, uint64_t size,
                                           python_type_finder *find, void *context);
