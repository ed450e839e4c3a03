#include "model/forgotten.h"

#include <stdlib.h>

static bool renumber(uint64_t key, void *value, void *numbers)
{
    uint32_t *index = value;

    (void)key;
    *index = ((const uint32_t *)numbers)[*index];
    return *index != STACK_GONE;
}

static void forget_stacks(struct catalog *catalog, struct forgotten *forgotten)
{
    size_t count = catalog->stacks.count, kept = 0;
    uint32_t *new_alike = memory_new(count + 1, sizeof(*new_alike)); /* by the old `alike` */

    for (size_t i = 0; i < count; i++) {
        array_add(&forgotten->new_indexes.list);
        new_alike[i] = STACK_GONE;
    }

    uint32_t *indexes = forgotten->new_indexes.list.items;
    array_each (id, &forgotten->stacks.list)
        indexes[catalog_stack(catalog, *id) - catalog->stacks.items] = STACK_GONE;
    for (size_t i = 0; i < count; i++) {
        struct stack stack = catalog->stacks.items[i];

        if (indexes[i] == STACK_GONE) {
            free(stack.locations);
            continue;
        }
        if (new_alike[stack.alike] == STACK_GONE)
            new_alike[stack.alike] = (uint32_t)kept;
        stack.alike = new_alike[stack.alike];
        indexes[i] = (uint32_t)kept;
        catalog->stacks.items[kept++] = stack;
    }
    catalog->stacks.count = kept;
    table_filter(&catalog->stack_indexes, renumber, indexes);
    table_filter(&catalog->alike_indexes, renumber, new_alike);
    free(new_alike);
}

static bool keep_thread(uint64_t key, void *name, void *catalog)
{
    bool kept = catalog_process(catalog, (uint32_t)(key >> 32));

    if (!kept)
        free(*(char **)name);
    return kept;
}

static void forget_locations(struct catalog *catalog, struct forgotten *forgotten)
{
    bool *used = memory_new(catalog->locations.count + 1, sizeof(*used));
    __typeof__(catalog->lines) lines = {0};
    uint32_t number = 0;

    array_each (stack, &catalog->stacks)
        for (uint32_t i = 0; i < stack->depth; i++)
            used[stack->locations[i]] = true;
    array_each (location, &catalog->locations) {
        uint32_t first = location->first_line;

        if (!used[++number] && location->line_count) {
            *location = (struct location){0};
            *array_add(&forgotten->locations.list) = number;
            *array_add(&catalog->free_locations.list) = number;
        }
        location->first_line = (uint32_t)lines.count;
        for (uint32_t i = 0; i < location->line_count; i++)
            *array_add(&lines) = catalog->lines.items[first + i];
    }
    array_free(&catalog->lines);
    catalog->lines = lines;
    free(used);
}

static bool keep_name(uint64_t key, void *number, void *used)
{
    (void)key;
    return ((const bool *)used)[*(uint32_t *)number];
}

static void forget_names(struct catalog *catalog, struct forgotten *forgotten)
{
    bool *used = memory_new(catalog->names.count + 1, sizeof(*used));
    uint32_t number = 0;

    array_each (line, &catalog->lines)
        used[line->function] = used[line->file] = true;
    array_each (name, &catalog->names) {
        if (used[++number] || !*name)
            continue;
        free(*name);
        *name = NULL;
        *array_add(&forgotten->names.list) = number;
        *array_add(&catalog->free_names.list) = number;
    }
    table_filter(&catalog->name_numbers, keep_name, used);
    free(used);
}

static void forget_modules(struct catalog *catalog, struct forgotten *forgotten)
{
    struct table used = TABLE_OF(bool);

    array_each (location, &catalog->locations)
        table_put(&used, location->module);
    table_each (slot, &catalog->modules) {
        const struct catalog_module *module = table_value(&catalog->modules, slot);
        uint32_t id = (uint32_t)table_key(&catalog->modules, slot);

        if (module->retired_in && module->retired_in <= forgotten->horizon &&
            !table_find(&used, id))
            *array_add(&forgotten->modules.list) = id;
    }
    array_each (id, &forgotten->modules.list) {
        module_definition_free(table_find(&catalog->modules, *id));
        table_remove(&catalog->modules, *id);
    }
    table_free(&used);
}

static void forget_mappings(struct catalog *catalog)
{
    size_t kept = 0;

    array_each (mapping, &catalog->mappings)
        if (catalog_process(catalog, mapping->process) &&
            (!mapping->module || catalog_module(catalog, mapping->module)))
            catalog->mappings.items[kept++] = *mapping;
    catalog->mappings.count = kept;
}

void catalog_forget(struct catalog *catalog, struct forgotten *forgotten)
{
    forget_stacks(catalog, forgotten);
    array_each (id, &forgotten->processes.list) {
        process_definition_free(table_find(&catalog->processes, *id));
        table_remove(&catalog->processes, *id);
    }
    table_filter(&catalog->threads, keep_thread, catalog);
    forget_locations(catalog, forgotten);
    forget_names(catalog, forgotten);
    forget_modules(catalog, forgotten);
    forget_mappings(catalog);
}

void forgotten_free(struct forgotten *forgotten)
{
    array_free(&forgotten->processes.list);
    array_free(&forgotten->stacks.list);
    array_free(&forgotten->last_scans);
    array_free(&forgotten->locations.list);
    array_free(&forgotten->names.list);
    array_free(&forgotten->modules.list);
    array_free(&forgotten->new_indexes.list);
}
