#include "report/pprof/code_map.h"

#include <string.h>

/* Bounds the search in a recording that maps one file in countless pieces. */
#define MOST_PIECES 256

uint32_t code_map_find(const struct code_map *map, uint32_t module, uint64_t address)
{
    const uint32_t *latest = table_find(&map->latest, module);
    uint32_t number = latest ? *latest : 0, found = 0;

    /* The earliest wins, so that an address stays where it is as the map grows. */
    for (int tried = 0; number && tried < MOST_PIECES; tried++) {
        const struct code_piece *range = &map->ranges.items[number - 1];

        if (address >= range->start && address < range->end)
            found = number;
        number = range->previous;
    }
    return found;
}

/* As jeprof tells: by a name such as libc.so.6. */
static bool is_library(const char *path)
{
    for (const char *at = strstr(basename(path), ".so"); at; at = strstr(at + 1, ".so"))
        if (!at[3] || (at[3] == '.' && at[4] >= '0' && at[4] <= '9'))
            return true;
    return false;
}

/* The kernel puts a program below everything that is mapped later. */
static bool comes_before(const struct mapping_definition *one,
                         const struct mapping_definition *other)
{
    return one->process != other->process ? one->process < other->process
                                          : one->start < other->start;
}

const struct catalog_module *code_map_program(const struct catalog *catalog, uint32_t process)
{
    const struct mapping_definition *first = NULL;

    array_each (mapping, &catalog->mappings) {
        const struct catalog_module *module = !process || mapping->process == process
                                                  ? catalog_module(catalog, mapping->module)
                                                  : NULL;

        if (module && module->path[0] == '/' && (!first || comes_before(mapping, first)) &&
            !is_library(module->path))
            first = mapping;
    }
    return first ? catalog_module(catalog, first->module) : NULL;
}

void code_map_init(struct code_map *map, const struct catalog *catalog, uint32_t process)
{
    *map = (struct code_map){.latest = TABLE_OF(uint32_t)};
    array_each (mapping, &catalog->mappings) {
        if (process && mapping->process != process)
            continue;

        struct code_piece range = {.module = catalog_module(catalog, mapping->module),
                                   .start = mapping->start - mapping->bias,
                                   .end = mapping->end - mapping->bias,
                                   .offset = mapping->offset,
                                   .bias = mapping->bias};
        if (!range.module || range.start >= range.end)
            continue;

        uint32_t known = code_map_find(map, mapping->module, range.start);
        if (known && map->ranges.items[known - 1].end >= range.end)
            continue;

        uint32_t *latest = table_put(&map->latest, mapping->module);
        range.previous = *latest;
        *array_add(&map->ranges) = range;
        *latest = (uint32_t)map->ranges.count;
    }
}

void code_map_free(struct code_map *map)
{
    array_free(&map->ranges);
    table_free(&map->latest);
}
