#include "binary/symbol/variables.h"

#include "binary/elf/symbols.h"
#include "binary/symbol/name.h"
#include "binary/symbol/ranges.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Of a table. Past it, a file's remaining variables have no names. */
#define MAX_BYTES (16U << 20)

struct variables {
    /* For each symbol, a byte that tells whether it is local, then its name and a terminator. */
    ARRAY(char) names;
    struct ranges ranges; /* each value is where an entry starts in `names` */
};

struct reading {
    struct variables *variables;
    struct code_range loaded;
};

size_t variables_bytes(const struct variables *variables)
{
    return variables->names.count + variables->ranges.list.count * sizeof(struct nested_range);
}

static void add_variable(const struct elf_symbol *symbol, void *context)
{
    const struct reading *reading = context;
    struct variables *variables = reading->variables;

    /* RTTI has many long names, and never points into the heap. */
    if (!symbol->size || symbol->address < reading->loaded.start ||
        symbol->address >= reading->loaded.end || variables_bytes(variables) >= MAX_BYTES ||
        text_starts_with(symbol->name, "_ZTS") || text_starts_with(symbol->name, "_ZTI"))
        return;
    ranges_add(&variables->ranges, symbol->address,
               symbol->address + MIN(symbol->size, reading->loaded.end - symbol->address),
               variables->names.count);
    *array_add(&variables->names) = (char)symbol->is_local;
    for (size_t i = 0; i < NAME_MAX_BYTES && symbol->name[i]; i++)
        *array_add(&variables->names) = symbol->name[i];
    *array_add(&variables->names) = '\0';
}

static bool is_better_alias(uint32_t value, uint32_t other, const void *context)
{
    const char *names = context;

    return names[value] != names[other] ? names[other]
                                        : name_is_better(names + value + 1, names + other + 1);
}

/* Of symbols that overlap, the one that starts first keeps the bytes that they share. */
static void remove_overlaps(struct ranges *ranges)
{
    uint64_t end = 0;
    size_t kept = 0;

    array_each (range, &ranges->list) {
        if (range->end <= end)
            continue;
        range->start = MAX(range->start, end);
        end = range->end;
        ranges->list.items[kept++] = *range;
    }
    ranges->list.count = kept;
}

struct variables *variables_read(const struct object *object, const struct object *debug)
{
    struct variables *variables = memory_new(1, sizeof(*variables));
    struct reading reading = {variables, object_load_range(object)};

    symbols_each(object, SYMBOLS_BOTH, SYMBOL_VARIABLE, add_variable, &reading);
    symbols_each(debug, SYMBOLS_SYMTAB, SYMBOL_VARIABLE, add_variable, &reading);
    ranges_sort(&variables->ranges, is_better_alias, variables->names.items);
    remove_overlaps(&variables->ranges);
    return variables;
}

void variables_free(struct variables *variables)
{
    array_free(&variables->names);
    ranges_free(&variables->ranges);
    free(variables);
}

struct variable variables_at(const struct variables *variables, uint64_t address)
{
    const struct nested_range *items = variables->ranges.list.items;
    size_t begun = array_count_while(range, &variables->ranges.list, range->start <= address);

    if (begun && address < items[begun - 1].end)
        return (struct variable){variables->names.items + items[begun - 1].value + 1,
                                 items[begun - 1].start, items[begun - 1].end};
    return (struct variable){NULL, begun ? items[begun - 1].end : 0,
                             begun < variables->ranges.list.count ? items[begun].start
                                                                  : UINT64_MAX};
}
