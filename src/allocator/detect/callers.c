#include "allocator/detect/callers.h"

#include "allocator/allocators.h"
#include "binary/code/far_branches.h"
#include "binary/elf/symbols.h"

#include <stdlib.h>
#include <string.h>

struct search {
    far_branch_list calls;
    /* For each call, how many more of the allocator's functions hold it than hold the one before.
     * Symbols can overlap, so marking the calls of each would take quadratic time. */
    int64_t *owner_changes;
};

static bool is_part_of_allocator(const char *name)
{
    /* A C++ name has its length in front. */
    const char *stem = strncmp(name, "_Z", 2) ? name : name + 2 + strspn(name + 2, "LN0123456789");

    stem += strspn(stem, "_");
    allocators_each (allocator)
        if (text_starts_with_any(stem, allocator->symbol_prefixes))
            return true;
    return entry_point_is_named(name);
}

static void note_caller(const struct elf_symbol *symbol, void *context)
{
    struct search *search = context;
    size_t first = array_count_while(call, &search->calls, call->from < symbol->address);
    size_t end =
        array_count_while(call, &search->calls, call->from < symbol->address + symbol->size);

    if (first >= end || !is_part_of_allocator(symbol->name))
        return;
    search->owner_changes[first]++;
    search->owner_changes[end]--;
}

static bool is_called(uint64_t function, void *value, void *targets)
{
    (void)value;
    return table_find(targets, function);
}

void callers_keep_external(const struct object *object, struct table *functions)
{
    struct search search = {.calls = far_branches_to(object, functions)};
    struct table targets = TABLE_OF(bool); /* of the calls that are not the allocator's own */
    int64_t owners = 0;

    search.owner_changes = memory_new(search.calls.count + 1, sizeof(*search.owner_changes));
    if (search.calls.count)
        symbols_each(object, SYMBOLS_BOTH, SYMBOL_CODE, note_caller, &search);

    for (size_t i = 0; i < search.calls.count; i++) {
        owners += search.owner_changes[i];
        if (!owners)
            table_put(&targets, search.calls.items[i].to);
    }
    table_filter(functions, is_called, &targets);
    table_free(&targets);
    array_free(&search.calls);
    free(search.owner_changes);
}
