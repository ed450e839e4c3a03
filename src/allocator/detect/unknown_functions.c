#include "allocator/detect/unknown_functions.h"

#include "allocator/allocators.h"
#include "allocator/detect/callers.h"
#include "allocator/detect/resolve.h"
#include "binary/elf/symbols.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* A crafted file can export any number, with names of any length. */
#define MAX_FUNCTIONS 256
#define MAX_NAME 512

static const char *const *const operators = TEXTS("_Zn[aw]m*", "_Zd[al]Pv*");
static const char *const *const verbs =
    TEXTS("*alloc*", "*free*", "*memalign*", "*dup*", "*_new*", "*_delete*", "*realpath");

/* These only ask, tune, or make something other than a block. Names with capitals are those of
 * hooks and extensions. */
static const char *const *const harmless =
    TEXTS("*[[:upper:]]*", "*usable_size", "*good_size", "*malloc_size", "*[ns]allocx",
          "*malloc_stats*", "*malloc_info", "*malloc_trim", "*_new_mode");

/* These get their blocks by calling functions that are probed. */
static const char *const *const forwarding =
    TEXTS("reallocarray", "free_sized", "free_aligned_sized", "*reallocarr");

struct search {
    const struct allocator *allocator;
    const char *const *names;
    struct table probed;    /* addresses */
    struct table addresses; /* of those found: the index in the list */
    struct unknown_functions found;
};

static bool matches(const char *name, const char *const *patterns)
{
    texts_each (pattern, patterns)
        if (!fnmatch(*pattern, name, 0))
            return true;
    return false;
}

static struct unknown_function *function_named(struct unknown_functions *functions,
                                               const char *name)
{
    array_each (function, &functions->list)
        if (strcmp(function->name, name) == 0)
            return function;
    return NULL;
}

static bool seems_to_allocate(const struct allocator *allocator, const char *name)
{
    return matches(name, operators) ||
           (matches(name, verbs) && !matches(name, harmless) && !matches(name, forwarding) &&
            !matches(name, allocator->harmless_functions));
}

static void consider(const struct elf_symbol *symbol, void *context)
{
    struct search *search = context;
    const char *name = symbol->name;
    bool is_other_cxx = !strncmp(name, "_Z", 2) && name[2] != 'n' && name[2] != 'd';

    if (symbol->is_local || symbol->is_hidden || is_other_cxx || strlen(name) >= MAX_NAME ||
        !matches(name, search->names) || !seems_to_allocate(search->allocator, name) ||
        table_find(&search->probed, symbol->address) || function_named(&search->found, name) ||
        search->found.list.count == MAX_FUNCTIONS)
        return;
    *(size_t *)table_put(&search->addresses, symbol->address) = search->found.list.count;
    array_add(&search->found.list)->name = text_copy(name);
}

static void mark_called(const struct object *object, struct search *search)
{
    callers_keep_external(object, &search->addresses);
    table_each (slot, &search->addresses)
        search->found.list.items[*(size_t *)table_value(&search->addresses, slot)].in_use = true;
}

struct unknown_functions unknown_functions_find(struct object *object, const char *allocator_name)
{
    const struct allocator *allocator = allocator_named(allocator_name);
    if (!allocator)
        return (struct unknown_functions){0};

    bool is_library = text_starts_with_any(basename(object_name(object)), allocator->libraries);
    struct search search = {
        .allocator = allocator,
        .names = is_library ? allocator->library_functions : allocator->linked_functions,
        .probed = TABLE_OF(bool),
        .addresses = TABLE_OF(size_t),
    };
    if (!search.names)
        return search.found;

    struct entry_bindings bindings = resolve_entry_points(&object, 1);
    array_each (binding, &bindings.list)
        table_put(&search.probed, binding->definition.address);
    array_free(&bindings.list);

    symbols_each(object, is_library ? SYMBOLS_DYNSYM : SYMBOLS_BOTH, SYMBOL_CODE, consider,
                 &search);
    if (!is_library)
        mark_called(object, &search);
    table_free(&search.probed);
    table_free(&search.addresses);
    return search.found;
}

static void mark_import(const struct elf_symbol *symbol, void *functions)
{
    struct unknown_function *function = function_named(functions, symbol->name);

    if (function)
        function->in_use = true;
}

void unknown_functions_mark_imports(struct unknown_functions *functions, const struct object *user)
{
    if (functions->list.count)
        symbols_each(user, SYMBOLS_DYNSYM, SYMBOL_IMPORT, mark_import, functions);
}

void unknown_functions_free(struct unknown_functions *functions)
{
    array_each (function, &functions->list)
        free(function->name);
    array_free(&functions->list);
}
