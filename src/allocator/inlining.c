#include "allocator/inlining.h"

#include "allocator/callers.h"
#include "binary/elf/symbols.h"

#include <string.h>

#define SLOW_PATH(name)                                            \
    {                                                              \
        name, "", 0, ROLE_FREE, QUIRK(QUIRK_SERVES_INLINED), false \
    }

static const struct allocator jemalloc = {.name = "jemalloc"}, mimalloc = {.name = "mimalloc"};

/* These are never inlined. Prefixes, mangling and a compiler's clones add to their names.
 * The tcmallocs keep their entry points from being inlined. */
static const struct slow_path {
    const struct allocator *allocator;
    struct entry_point entry;
} slow_paths[] = {
    {&jemalloc, SLOW_PATH("je_malloc_default")},   {&jemalloc, SLOW_PATH("je_free_default")},
    {&jemalloc, SLOW_PATH("je_sdallocx_default")}, {&mimalloc, SLOW_PATH("mi_malloc_generic")},
    {&mimalloc, SLOW_PATH("mi_free_generic")},
};

/* More than any build has clones of them. */
#define MAX_SLOW_PATHS 256

/* A copy of an entry point that the compiler has specialised, as in mi_malloc.constprop.0. Its
 * arguments are not those of the original. */
static const struct slow_path *clone_named(const char *name)
{
    static const struct slow_path clone = {&mimalloc, SLOW_PATH("clones")};

    return !strncmp(name, "mi_", 3) && strchr(name, '.') && entry_point_is_named(name) ? &clone
                                                                                       : NULL;
}

static const struct slow_path *slow_path_named(const char *name)
{
    if (!strstr(name, "_default") && !strstr(name, "_generic"))
        return clone_named(name);
    for (size_t i = 0; i < COUNT_OF(slow_paths); i++)
        if (strstr(name, slow_paths[i].entry.name))
            return &slow_paths[i];
    return NULL;
}

static void note_slow_path(const struct elf_symbol *symbol, void *context)
{
    struct table *paths = context;
    const struct slow_path *path = slow_path_named(symbol->name);

    if (path && paths->count < MAX_SLOW_PATHS && !strstr(symbol->name, ".cold") &&
        !strstr(symbol->name, ".localalias"))
        *(const struct slow_path **)table_put(paths, symbol->address) = path;
}

void inlining_bind(const struct object *object, size_t file, struct bindings *bindings)
{
    struct table paths = TABLE_OF(const struct slow_path *);

    symbols_each(object, SYMBOLS_SYMTAB, SYMBOL_CODE, note_slow_path, &paths);
    callers_keep_foreign(object, &paths);
    table_each (slot, &paths) {
        const struct slow_path *path = *(const struct slow_path **)table_value(&paths, slot);

        *array_add(&bindings->list) =
            (struct binding){.file = file,
                             .allocator = path->allocator,
                             .entry = &path->entry,
                             .definition.address = table_key(&paths, slot)};
    }
    table_free(&paths);
}
