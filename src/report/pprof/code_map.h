/* Where the code of modules lies, for formats that hold addresses. */
#pragma once

#include "model/catalog.h"

struct code_piece {
    const struct catalog_module *module;
    uint64_t start; /* at link time, as `end` */
    uint64_t end;
    uint64_t offset; /* in the file */
    uint64_t bias;
    uint32_t previous; /* the number of its module's range before it, or 0 */
};

/* Each piece of a module once, however often it was mapped. It holds until the catalog changes. */
struct code_map {
    ARRAY(struct code_piece) ranges; /* in the order of their first use; numbered from 1 */
    struct table latest;             /* a module's id to the number of its last range */
};

/* `process` is 0 for all. */
void code_map_init(struct code_map *map, const struct catalog *catalog, uint32_t process);
void code_map_free(struct code_map *map);
/* The number of the range that holds a link-time address, or 0. */
uint32_t code_map_find(const struct code_map *map, uint32_t module, uint64_t address);
/* The module of a process's program, or with 0 of the first that ran. NULL if it is not known. */
const struct catalog_module *code_map_program(const struct catalog *catalog, uint32_t process);
