#include "callers.h"

#include "allocators.h"
#include "scan.h"

#include <string.h>

struct search {
    struct branches calls;
    struct table own; /* those that the allocator makes, by address */
};

static bool is_part_of_allocator(const char *name)
{
    static const char *const prefixes[] = {"mi_", "je_",      "rjem_",    "fallback_impl",
                                           "tc_", "tcmalloc", "TCMalloc", "fallbackNewImpl"};

    if (entry_point_is_named(name))
        return true;
    /* A C++ name has its length in front. */
    if (!strncmp(name, "_Z", 2))
        name += 2 + strspn(name + 2, "LN0123456789");
    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

static void note_caller(const struct function_symbol *symbol, void *context)
{
    struct search *search = context;
    size_t first = array_count_while(call, &search->calls.list, call->from < symbol->address);
    size_t end =
        array_count_while(call, &search->calls.list, call->from < symbol->address + symbol->size);

    if (symbol->imported || first >= end || !is_part_of_allocator(symbol->name))
        return;
    for (size_t i = first; i < end; i++)
        table_put(&search->own, search->calls.list.items[i].from);
}

static bool is_called(uint64_t function, void *value, void *context)
{
    const struct search *search = context;

    (void)value;
    array_each (call, &search->calls.list)
        if (call->to == function && !table_find(&search->own, call->from))
            return true;
    return false;
}

void callers_keep_foreign(const struct object *object, struct table *functions)
{
    struct search search = {scan_branches(object, functions), TABLE_OF(bool)};

    if (search.calls.list.count) {
        scan_functions(object, SHT_DYNSYM, note_caller, &search);
        scan_functions(object, SHT_SYMTAB, note_caller, &search);
    }
    table_filter(functions, is_called, &search);
    array_free(&search.calls.list);
    table_free(&search.own);
}
