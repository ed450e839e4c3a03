#include "inlining.h"

#include "scan.h"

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

struct search {
    struct table paths; /* const struct slow_path *, by address */
    struct branches calls;
    struct table own;     /* the calls that the allocator makes, by address */
    struct table foreign; /* likewise; a function can have names of both kinds */
};

static void note_slow_path(const struct function_symbol *symbol, void *context)
{
    struct search *search = context;

    if (symbol->imported || strstr(symbol->name, ".cold") ||
        (!strstr(symbol->name, "_default") && !strstr(symbol->name, "_generic")))
        return;
    for (size_t i = 0; i < COUNT_OF(slow_paths); i++)
        if (strstr(symbol->name, slow_paths[i].entry.name))
            *(const struct slow_path **)table_put(&search->paths, symbol->address) = &slow_paths[i];
}

static bool is_part_of_allocator(const char *name)
{
    static const char *const prefixes[] = {"mi_", "je_", "rjem_", "fallback_impl",
                                           "fallbackNewImpl"};
    size_t length = strcspn(name, ".");

    for (size_t i = 0; i < entry_point_count; i++)
        if (strlen(entry_points[i].name) == length && !strncmp(name, entry_points[i].name, length))
            return true;
    /* Compiled as C++, a function has its name's length in front. */
    if (!strncmp(name, "_Z", 2))
        name += 2 + strspn(name + 2, "L0123456789");
    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

static void note_caller(const struct function_symbol *symbol, void *context)
{
    struct search *search = context;
    size_t at = array_count_while(call, &search->calls.list, call->from < symbol->address);

    if (symbol->imported || at == search->calls.list.count ||
        search->calls.list.items[at].from - symbol->address >= symbol->size)
        return;

    struct table *kind = is_part_of_allocator(symbol->name) ? &search->own : &search->foreign;
    for (; at < search->calls.list.count &&
           search->calls.list.items[at].from - symbol->address < symbol->size;
         at++)
        table_put(kind, search->calls.list.items[at].from);
}

void inlining_bind(const struct object *object, size_t file, struct bindings *bindings)
{
    struct search search = {
        TABLE_OF(const struct slow_path *), {{0}}, TABLE_OF(bool), TABLE_OF(bool)};

    scan_functions(object, SHT_SYMTAB, note_slow_path, &search);
    search.calls = scan_branches(object, &search.paths);
    if (search.calls.list.count)
        scan_functions(object, SHT_SYMTAB, note_caller, &search);
    array_each (call, &search.calls.list) {
        const struct slow_path *const *path = table_find(&search.paths, call->to);

        if (!path || !table_find(&search.foreign, call->from) ||
            table_find(&search.own, call->from))
            continue;
        *array_add(&bindings->list) = (struct binding){.file = file,
                                                       .allocator = (*path)->allocator,
                                                       .entry = &(*path)->entry,
                                                       .definition.address = call->to};
        table_remove(&search.paths, call->to);
    }
    array_free(&search.calls.list);
    table_free(&search.paths);
    table_free(&search.own);
    table_free(&search.foreign);
}
