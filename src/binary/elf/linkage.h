/* What a file defines, and what its jumps through the GOT lead to. */
#pragma once

#include "binary/elf/object.h"

struct symbol_definition {
    uint64_t address;
    bool exported; /* the dynamic loader sees it, so it hides those of later files */
    bool global;
    bool indirect; /* `address` is that of a resolver, not of the function */
};

struct got_slot {
    uint64_t name;         /* its key */
    uint64_t address;      /* of the file's own definition, or 0 */
    bool returns_argument; /* it is memset or the like, whose result is its first argument */
};

/* The key of the name that is `prefix` followed by `name`. */
uint64_t linkage_key(const char *prefix, const char *name);

/* Gives a table of struct symbol_definition, for the functions whose keys are in `wanted`. */
struct table linkage_definitions(const struct object *object, const struct table *wanted);
/* The function that the file exports under that key, or zeroes. Takes one from `*symbols_left` for
 * each symbol that it reads, or more if their names are long, and stops when none is left. */
struct symbol_definition linkage_export(const struct object *object, uint64_t key,
                                        size_t *symbols_left);
/* Gives a table of struct got_slot, by the slot's address. */
struct table linkage_slots(const struct object *object);
