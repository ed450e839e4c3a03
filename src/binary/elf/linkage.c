#include "binary/elf/linkage.h"

#include "binary/elf/relocations.h"
#include "binary/elf/symbols.h"

#include <string.h>
#include <sys/param.h>

/* Longer than any name of interest, and keeps a file from making us hash one string for ever. */
#define MAX_NAME 512
#define MAX_SLOTS (4U << 20)
#define MAY_BE_FUNCTION (SYMBOL_CODE | SYMBOL_UNTYPED)

uint64_t linkage_key(const char *prefix, const char *name)
{
    char whole[2 * MAX_NAME];
    size_t first = strnlen(prefix, MAX_NAME);
    size_t second = strnlen(name, MAX_NAME);
    memcpy(whole, prefix, first);
    memcpy(whole + first, name, second);
    return hash_bytes(whole, first + second, 0);
}

static int rank(const struct symbol_definition *definition)
{
    return definition->exported + definition->global;
}

static struct symbol_definition definition_of(const struct elf_symbol *symbol)
{
    return (struct symbol_definition){
        .address = symbol->address,
        .exported = !symbol->is_local && symbol->is_dynamic,
        .global = !symbol->is_local,
        .indirect = symbol->kind == SYMBOL_RESOLVER,
    };
}

struct definition_search {
    const struct table *wanted;
    struct table found;
};

static void add_definition(const struct elf_symbol *symbol, void *context)
{
    struct definition_search *search = context;
    uint64_t key = linkage_key("", symbol->name);
    if (!table_find(search->wanted, key))
        return;

    struct symbol_definition found = definition_of(symbol);
    const struct symbol_definition *known = table_find(&search->found, key);
    if (!known || rank(&found) > rank(known))
        *(struct symbol_definition *)table_put(&search->found, key) = found;
}

struct table linkage_definitions(const struct object *object, const struct table *wanted)
{
    struct definition_search search = {wanted, TABLE_OF(struct symbol_definition)};

    symbols_each(object, SYMBOLS_BOTH, MAY_BE_FUNCTION, add_definition, &search);
    return search.found;
}

struct symbol_definition linkage_export(const struct object *object, uint64_t key,
                                        size_t *symbols_left)
{
    struct symbol_definition found = {0};
    struct symbol_table table;
    struct elf_symbol symbol;

    symbol_table_open(&table, object, SYMBOLS_DYNSYM);
    while (!found.exported && symbol_table_next(&table, MAY_BE_FUNCTION, &symbol) &&
           table.entries.done <= *symbols_left)
        if (!symbol.is_local && linkage_key("", symbol.name) == key)
            found = definition_of(&symbol);

    size_t cost = MAX(table.entries.done, (table.names_size + table.name_bytes) / MAX_NAME);
    *symbols_left -= MIN(cost, *symbols_left);
    symbol_table_close(&table);
    return found;
}

/* An identity function returns its first argument. */
struct slot_reader {
    struct symbol_table symbols;
    struct table identity_names;
    struct table identity_definitions; /* the file's own */
    struct table slots;
    bool is_stripped_static;
};

static void put_slot(struct slot_reader *reader, uint64_t address, struct got_slot slot)
{
    if (reader->slots.count < MAX_SLOTS)
        *(struct got_slot *)table_put(&reader->slots, address) = slot;
}

/* Within libc, and in a static program, such a slot has no symbol: only its resolver names it.
 * In a stripped one nothing does. These are all string functions, though, and only one that returns
 * its first argument can give an allocator's result. */
static void add_resolved_slot(struct slot_reader *reader, const struct relocation *relocation)
{
    if (reader->is_stripped_static)
        put_slot(reader, relocation->address, (struct got_slot){0, 0, true});
    table_each (at, &reader->identity_definitions) {
        const struct symbol_definition *definition = table_value(&reader->identity_definitions, at);

        if (definition->indirect && definition->address == relocation->addend)
            put_slot(reader, relocation->address,
                     (struct got_slot){table_key(&reader->identity_definitions, at), 0, true});
    }
}

static void add_named_slot(struct slot_reader *reader, const struct relocation *relocation)
{
    struct elf_symbol symbol;
    if (!symbol_table_get(&reader->symbols, relocation->symbol, &symbol))
        return;

    uint64_t key = linkage_key("", symbol.name);
    bool is_own = symbol.kind == SYMBOL_FUNCTION || symbol.kind == SYMBOL_UNTYPED;
    put_slot(reader, relocation->address,
             (struct got_slot){key, is_own ? symbol.address : 0,
                               table_find(&reader->identity_names, key) != NULL});
}

static void add_slot(const struct relocation *relocation, void *reader)
{
    if (relocation->kind == RELOCATION_GOT || relocation->kind == RELOCATION_PLT)
        add_named_slot(reader, relocation);
    else if (relocation->kind == RELOCATION_RESOLVED)
        add_resolved_slot(reader, relocation);
}

struct table linkage_slots(const struct object *object)
{
    static const char *const identities[] = {
        "memset", "memcpy", "memmove", "strcpy", "__memset_chk", "__memcpy_chk", "__memmove_chk"};
    struct slot_reader reader = {.identity_names = TABLE_OF(bool),
                                 .slots = TABLE_OF(struct got_slot)};
    Elf *elf = object_elf(object);

    reader.is_stripped_static =
        !section_named(elf, ".symtab") && !section_named(elf, ".gnu.version");
    elf_end(elf);
    for (size_t i = 0; i < COUNT_OF(identities); i++)
        table_put(&reader.identity_names, linkage_key("", identities[i]));
    reader.identity_definitions = linkage_definitions(object, &reader.identity_names);
    symbol_table_open(&reader.symbols, object, SYMBOLS_DYNSYM);
    relocations_each(object, add_slot, &reader);
    symbol_table_close(&reader.symbols);
    table_free(&reader.identity_names);
    table_free(&reader.identity_definitions);
    return reader.slots;
}
