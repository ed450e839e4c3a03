#include "allocator/detect/inlining.h"

#include "allocator/allocators.h"
#include "allocator/detect/callers.h"
#include "binary/elf/symbols.h"

#include <string.h>

/* More than any build has clones of them. */
#define MAX_SLOW_PATHS 256

/* A copy of an entry point that the compiler has specialised. Its arguments are not those of the
 * original. */
static const struct entry_point any_clone = SLOW_PATH("clones");

static struct slow_path slow_path_named(const char *name)
{
    bool may_be_clone = strchr(name, '.');

    allocators_each (allocator) {
        for (const struct entry_point *path = allocator->slow_paths; path && path->name; path++)
            if (strstr(name, path->name))
                return (struct slow_path){allocator, path};
        if (may_be_clone && text_starts_with_any(name, allocator->cloned_prefixes) &&
            entry_point_is_named(name))
            return (struct slow_path){allocator, &any_clone};
    }
    return (struct slow_path){0};
}

static void note_slow_path(const struct elf_symbol *symbol, void *context)
{
    struct table *paths = context;
    struct slow_path path = slow_path_named(symbol->name);

    if (path.entry && paths->count < MAX_SLOW_PATHS && !strstr(symbol->name, ".cold") &&
        !strstr(symbol->name, ".localalias"))
        *(struct slow_path *)table_put(paths, symbol->address) = path;
}

struct table inlining_find_slow_paths(const struct object *object)
{
    struct table paths = TABLE_OF(struct slow_path);

    symbols_each(object, SYMBOLS_SYMTAB, SYMBOL_CODE, note_slow_path, &paths);
    callers_keep_external(object, &paths);
    return paths;
}
