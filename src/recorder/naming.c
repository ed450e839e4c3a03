#include "naming.h"
#include "symbol.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct named_module {
    struct object *object;  /* held, or NULL */
    struct table locations; /* address to its number */
};

void naming_init(struct naming *naming, struct catalog *catalog)
{
    *naming = (struct naming){catalog, symbolizer_new(), TABLE_OF(struct named_module)};
}

void naming_free(struct naming *naming)
{
    symbolizer_free(naming->symbolizer);
    table_each (slot, &naming->modules) {
        struct named_module *module = table_value(&naming->modules, slot);

        if (module->object)
            object_release(module->object);
        table_free(&module->locations);
    }
    table_free(&naming->modules);
}

static struct named_module *module_of(struct naming *naming, uint32_t id)
{
    struct named_module *module = table_put(&naming->modules, id);

    module->locations.value_size = sizeof(uint32_t);
    return module;
}

static void add_unnamed_line(struct catalog *catalog, struct frame frame)
{
    const struct module *module = catalog_module(catalog, frame.module);
    const char *file = module ? basename(module->path) : "unknown";
    int length = (int)strlen(file);

    /* Such as [vdso]. */
    if (length > 2 && file[0] == '[' && file[length - 1] == ']') {
        file++;
        length -= 2;
    }

    char *label = text_format("[%.*s+0x%" PRIx64 "]", length, file, frame.address);
    catalog_add_line(catalog, (struct source_line){.function = catalog_add_name(catalog, label)});
    free(label);
}

static uint32_t location_of(struct naming *naming, struct frame frame)
{
    struct catalog *catalog = naming->catalog;
    struct named_module *module = module_of(naming, frame.module);
    uint32_t *number = table_put(&module->locations, frame.address);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    size_t count = 0;

    if (*number)
        return *number;
    if (module->object)
        count = symbolizer_lookup(naming->symbolizer, module->object, frame.address, lines);
    *number = catalog_add_location(catalog, frame, count > 0);
    for (size_t i = 0; i < count; i++) {
        struct source_line line = {.function = catalog_add_name(catalog, lines[i].function),
                                   .line = lines[i].line};

        if (lines[i].file)
            line.file = catalog_add_name(catalog, lines[i].file);
        catalog_add_line(catalog, line);
    }
    if (!count)
        add_unnamed_line(catalog, frame);
    return *number;
}

static int add_stack(struct naming *naming, const struct stack_definition *definition)
{
    struct stack stack = {
        .process = definition->process,
        .thread = definition->thread,
        .scope = definition->scope,
        .ending = definition->ending,
        .depth = definition->depth,
        .locations = memory_new(definition->depth + 1, sizeof(uint32_t)),
    };

    for (uint32_t i = 0; i < stack.depth; i++)
        stack.locations[i] = location_of(naming, definition->frames[i]);
    return catalog_add_stack(naming->catalog, definition->id, stack);
}

int naming_add(struct naming *naming, const struct epoch *epoch)
{
    array_each (process, &epoch->new_processes)
        catalog_put_process(naming->catalog, process);
    array_each (added, &epoch->new_modules) {
        struct named_module *module = module_of(naming, added->id);

        if (added->object && !module->object)
            module->object = object_hold(added->object);
        catalog_put_module(naming->catalog, added->id, added->path,
                           module->object ? object_build_id(module->object) : "");
    }
    array_each (stack, &epoch->new_stacks)
        if (add_stack(naming, stack))
            return -EINVAL;
    if (epoch->ends_interval)
        symbolizer_trim(naming->symbolizer);
    return 0;
}
