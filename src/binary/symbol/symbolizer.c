/* Keeps what was read from each object, and joins its symbols with its DWARF. */
#include "binary/symbol/symbolizer.h"

#include "binary/symbol/debug_file.h"
#include "binary/symbol/name.h"
#include "binary/symbol/symtab.h"

#include <malloc.h>
#include <stdlib.h>

struct object_names {
    struct object *object;
    struct symtab *symtab;
    struct dwarf_index *dwarf; /* NULL without DWARF */
    bool was_asked;            /* since the last trim */
};

struct symbolizer {
    struct table objects;      /* by the address of the object, which each holds */
    struct debug_store *store; /* or NULL */
    char *names[SYMBOL_MAX_INLINED];
    size_t name_count;
};

static void object_names_load(struct object_names *loaded, struct object *object,
                              struct debug_store *store)
{
    struct object *debug = debug_file_find(object, store);

    loaded->object = object_hold(object);
    loaded->symtab = symtab_read(object, debug);
    loaded->dwarf = dwarf_index_open(object, debug ? debug : object, store);
    object_release(debug);
}

static void object_names_free(struct object_names *loaded)
{
    dwarf_index_close(loaded->dwarf);
    symtab_free(loaded->symtab);
    object_release(loaded->object);
}

static void free_names(struct symbolizer *symbolizer)
{
    while (symbolizer->name_count)
        free(symbolizer->names[--symbolizer->name_count]);
}

static const char *keep_name(struct symbolizer *symbolizer, char *name)
{
    return symbolizer->names[symbolizer->name_count++] = name;
}

struct symbolizer *symbolizer_new(const struct debug_search *search)
{
    struct symbolizer *symbolizer = memory_new(1, sizeof(*symbolizer));

    symbolizer->objects = TABLE_OF(struct object_names);
    symbolizer->store = search ? debug_store_new(search) : NULL;
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    table_each (slot, &symbolizer->objects)
        object_names_free(table_value(&symbolizer->objects, slot));
    table_free(&symbolizer->objects);
    free_names(symbolizer);
    debug_store_free(symbolizer->store);
    free(symbolizer);
}

struct object *symbolizer_find_debug_file(struct symbolizer *symbolizer, const char *build_id)
{
    struct object *file = debug_store_find(symbolizer->store, build_id);

    return file ? file : debug_store_fetch(symbolizer->store, build_id);
}

enum symbol_detail symbolizer_detail(struct symbolizer *symbolizer, const struct object *object)
{
    struct object *debug = debug_file_find(object, symbolizer->store);
    enum symbol_detail own = symbol_detail_in(object);
    enum symbol_detail added = debug ? symbol_detail_in(debug) : own;

    object_release(debug);
    return added > own ? added : own;
}

size_t symbolizer_lookup(struct symbolizer *symbolizer, struct object *object, uint64_t address,
                         struct symbol_line lines[SYMBOL_MAX_INLINED])
{
    struct object_names *loaded = table_put(&symbolizer->objects, (uintptr_t)object);
    size_t count = 1;
    char *outermost;

    free_names(symbolizer);
    if (!loaded->object)
        object_names_load(loaded, object, symbolizer->store);
    loaded->was_asked = true;

    lines[0] = (struct symbol_line){0};
    if (loaded->dwarf)
        count = dwarf_index_lookup(loaded->dwarf, address, lines);
    /* The symbol has the public name, where DWARF has that of the definition. */
    outermost = symtab_name_at(loaded->symtab, address);
    if (!outermost && !lines[count - 1].function)
        return 0;
    if (!outermost)
        outermost = name_readable(lines[count - 1].function);
    lines[count - 1].function = keep_name(symbolizer, outermost);
    for (size_t i = 0; i + 1 < count; i++)
        lines[i].function = keep_name(symbolizer, name_readable(lines[i].function));
    return count;
}

void symbolizer_forget(struct symbolizer *symbolizer, struct object *object)
{
    uint64_t key = (uintptr_t)object;
    struct object_names *loaded = table_find(&symbolizer->objects, key);

    if (!loaded)
        return;
    object_names_free(loaded);
    table_remove(&symbolizer->objects, key);
}

void symbolizer_shrink(struct symbolizer *symbolizer, uint64_t now)
{
    bool has_dropped = false;

    table_each (slot, &symbolizer->objects) {
        struct object_names *loaded = table_value(&symbolizer->objects, slot);

        has_dropped |= loaded->dwarf && dwarf_index_drop_sections(loaded->dwarf, now);
    }
    if (has_dropped)
        malloc_trim(0);
}

static bool keep_if_asked(uint64_t key, void *value, void *context)
{
    struct object_names *loaded = value;
    bool keep = loaded->was_asked;

    (void)key;
    (void)context;
    loaded->was_asked = false;
    if (!keep)
        object_names_free(loaded);
    return keep;
}

void symbolizer_trim(struct symbolizer *symbolizer)
{
    size_t before = symbolizer->objects.count;

    table_filter(&symbolizer->objects, keep_if_asked, NULL);
    /* Much of it lies in the middle of the heap, which free does not give back. */
    if (symbolizer->objects.count < before)
        malloc_trim(0);
}
