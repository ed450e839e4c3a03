#include "analysis/resymbolize.h"

struct debug_module {
    bool was_sought;
    struct object *file; /* or NULL */
};

struct renaming {
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct table modules; /* struct debug_module by id */
};

static struct object *debug_file_of(struct renaming *renaming, uint32_t id)
{
    const struct catalog_module *module = catalog_module(renaming->catalog, id);
    struct debug_module *debug = table_put(&renaming->modules, id);

    if (module && !debug->was_sought)
        debug->file = symbolizer_find_debug_file(renaming->symbolizer, module->build_id);
    debug->was_sought = true;
    return debug->file;
}

/* The old lines stay in the catalog, unused. */
static bool rename_location(struct renaming *renaming, struct location *location)
{
    struct catalog *catalog = renaming->catalog;
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    struct object *file;
    size_t count;

    if (location->kind != FRAME_NATIVE ||
        (location->line_count && catalog->lines.items[location->first_line].file))
        return false;
    file = debug_file_of(renaming, location->module);
    count = file ? symbolizer_lookup(renaming->symbolizer, file, location->address, lines) : 0;
    if (!count || (location->named && !lines[0].file))
        return false;
    location->named = true;
    location->first_line = (uint32_t)catalog->lines.count;
    location->line_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        *array_add(&catalog->lines) = (struct source_line){
            .function = catalog_add_name(catalog, lines[i].function),
            .file = lines[i].file ? catalog_add_name(catalog, lines[i].file) : 0,
            .line = lines[i].line,
        };
    return true;
}

/* Which stacks read the same depends on their names, and is settled as each is added. */
static void add_stacks_again(struct catalog *catalog)
{
    __typeof__(catalog->stacks) stacks = catalog->stacks;

    catalog->stacks = (__typeof__(stacks)){0};
    table_free(&catalog->stack_indexes);
    table_free(&catalog->alike_indexes);
    array_each (stack, &stacks)
        catalog_add_stack(catalog, stack->id, *stack);
    array_free(&stacks);
}

void catalog_resymbolize(struct catalog *catalog, const struct debug_search *search)
{
    struct renaming renaming = {catalog, NULL, TABLE_OF(struct debug_module)};
    bool renamed = false;

    if (!search || (!search->directories.list.count && !search->debuginfod))
        return;
    renaming.symbolizer = symbolizer_new(search);
    array_each (location, &catalog->locations)
        renamed |= rename_location(&renaming, location);
    symbolizer_free(renaming.symbolizer);
    table_each (slot, &renaming.modules)
        object_release(((struct debug_module *)table_value(&renaming.modules, slot))->file);
    table_free(&renaming.modules);
    if (renamed)
        add_stacks_again(catalog);
    else
        log_line("no debug file adds a name to this recording; build ids must match");
}
