#include "allocator/unknown_functions.h"

#include "allocator/callers.h"
#include "allocator/resolve.h"
#include "binary/elf/symbols.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* A crafted file can export any number, with names of any length. */
#define MAX_FUNCTIONS 256
#define MAX_NAME 512

#define EXTENSIONS "*allocx", "*alloc_at_least", "__size_returning_*", "tcmalloc_*_new*"
#define STANDARD_STEMS "malloc_*", "calloc*", "realloc*", "free_*", "aligned_*", "*alloc_at_least"

/* The names that are the allocator's. In a program, the rest are the program's own. */
static const struct name_space {
    const char *allocator;
    const char *library; /* how the name of its own shared library begins */
    const char *const *in_library;
    const char *const *elsewhere;
} name_spaces[] = {
    {"jemalloc", "libjemalloc", TEXTS("*"), TEXTS("*allocx")},
    {"tcmalloc", "libtcmalloc", TEXTS("*"), TEXTS("tc_*", EXTENSIONS)},
    {"mimalloc", "libmimalloc", TEXTS("*"), TEXTS("mi_*")},
    {"glibc", "libc.so", TEXTS(STANDARD_STEMS), NULL},
    {"musl", "libc.so", TEXTS(STANDARD_STEMS), NULL},
    {"musl", "ld-musl", TEXTS(STANDARD_STEMS), NULL},
    {UNKNOWN_ALLOCATOR, NULL, NULL, TEXTS(EXTENSIONS)},
};

static const char *const *const operators = TEXTS("_Zn[aw]m*", "_Zd[al]Pv*");
static const char *const *const verbs =
    TEXTS("*alloc*", "*free*", "*memalign*", "*dup*", "*_new*", "*_delete*", "*realpath");

/* These only ask, tune, or make something other than a block. Names with capitals are those of
 * hooks and extensions. */
static const char *const *const harmless = TEXTS(
    "*[[:upper:]]*", "*usable_size", "*good_size", "*malloc_size", "*[ns]allocx", "*malloc_stats*",
    "*malloc_info", "*malloc_trim", "*_new_mode", "mi_register_*", "mi_heap_new*",
    "mi_*heap_delete", "mi_subproc_*", "mi_*profiler_*", "tcmalloc_backtrace_*");

/* These get their blocks by calling functions that are probed. */
static const char *const *const forwarding =
    TEXTS("reallocarray", "free_sized", "free_aligned_sized", "*reallocarr", "mi_*dupenv_s");

struct search {
    const char *const *names;
    struct table probed;    /* addresses */
    struct table addresses; /* of those found: the index in the list */
    struct unknown_functions found;
};

static bool matches(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns;
}

static struct unknown_function *function_named(struct unknown_functions *functions,
                                               const char *name)
{
    array_each (function, &functions->list)
        if (strcmp(function->name, name) == 0)
            return function;
    return NULL;
}

static bool seems_to_allocate(const char *name)
{
    return matches(name, operators) ||
           (matches(name, verbs) && !matches(name, harmless) && !matches(name, forwarding));
}

static void consider(const struct elf_symbol *symbol, void *context)
{
    struct search *search = context;
    const char *name = symbol->name;
    bool is_other_cxx = !strncmp(name, "_Z", 2) && name[2] != 'n' && name[2] != 'd';

    if (symbol->is_local || symbol->is_hidden || is_other_cxx || strlen(name) >= MAX_NAME ||
        !matches(name, search->names) || !seems_to_allocate(name) ||
        table_find(&search->probed, symbol->address) || function_named(&search->found, name) ||
        search->found.list.count == MAX_FUNCTIONS)
        return;
    *(size_t *)table_put(&search->addresses, symbol->address) = search->found.list.count;
    array_add(&search->found.list)->name = text_copy(name);
}

static const char *const *names_of(const struct object *object, const char *allocator,
                                   bool *is_library)
{
    const char *slash = strrchr(object_name(object), '/');
    const char *file = slash ? slash + 1 : object_name(object);
    const char *const *names = NULL;

    for (const struct name_space *row = name_spaces; row < name_spaces + COUNT_OF(name_spaces);
         row++) {
        if (strcmp(row->allocator, allocator) != 0)
            continue;
        *is_library = row->library && !strncmp(file, row->library, strlen(row->library));
        if (*is_library)
            return row->in_library;
        names = row->elsewhere;
    }
    return names;
}

static void mark_called(const struct object *object, struct search *search)
{
    callers_keep_foreign(object, &search->addresses);
    table_each (slot, &search->addresses)
        search->found.list.items[*(size_t *)table_value(&search->addresses, slot)].in_use = true;
}

struct unknown_functions unknown_functions_find(struct object *object, const char *allocator)
{
    bool is_library = false;
    struct search search = {
        names_of(object, allocator, &is_library), TABLE_OF(bool), TABLE_OF(size_t), {{0}}};
    if (!search.names)
        return search.found;

    struct bindings bindings = resolve_entry_points(&object, 1);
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
