#include "binary/symbol/symtab.h"

#include "binary/elf/relocations.h"
#include "binary/elf/symbols.h"
#include "binary/symbol/glibc_inner.h"
#include "binary/symbol/name.h"
#include "binary/symbol/ranges.h"
#include "binary/unwind/cfi.h"

#include <stdlib.h>
#include <sys/param.h>

#define MAX_SYMBOLS (4U << 20)
#define MAX_STUBS (1U << 18)
/* Each search decodes a function, and a crafted file can export one name any number of times. */
#define MAX_INNER_SEARCHES 16

struct symbol {
    const char *name;
    bool is_local;
    bool is_stub;
};

struct symtab {
    ARRAY(char *) strings;
    ARRAY(struct symbol) symbols;
    struct ranges sized;
    struct ranges inferred; /* stubs, and symbols without a size; they yield to the sized */
};

struct reading {
    struct symtab *symtab;
    struct object *object;
    struct cfi *cfi;              /* opened on first use */
    struct decoder *decoder;      /* or NULL */
    unsigned inner_searches_left; /* 0 unless the file is a stripped glibc */
    struct symbol_table dynamic;
    struct table stubs; /* of struct code_range, by the GOT slot that each jumps through */
};

static void add(struct symtab *symtab, struct ranges *ranges, uint64_t start, uint64_t end,
                struct symbol symbol)
{
    if (!*symbol.name || symtab->symbols.count == MAX_SYMBOLS)
        return;
    ranges_add(ranges, start, end, symtab->symbols.count);
    *array_add(&symtab->symbols) = symbol;
}

static struct cfi *cfi_of(struct reading *reading)
{
    if (!reading->cfi)
        reading->cfi = cfi_open(reading->object);
    return reading->cfi;
}

/* Assembly often gives no size. An FDE that starts at the symbol does; that of a signal trampoline
 * starts one byte early. Failing that, the symbol names its own address alone. */
static void add_sizeless(struct reading *reading, uint64_t address, struct symbol symbol)
{
    struct code_range code = cfi_function_at(cfi_of(reading), address);

    if (!code.end || address - code.start > 1)
        code = (struct code_range){address, address + 1};
    add(reading->symtab, &reading->symtab->inferred, code.start, code.end, symbol);
}

static void add_inner(struct reading *reading, const struct elf_symbol *exported)
{
    struct symbol symbol = {.name = glibc_inner_name(exported->name), .is_local = true};
    struct code_range inner;

    if (!symbol.name)
        return;
    reading->inner_searches_left--;
    if (glibc_inner_find(reading->object, cfi_of(reading), reading->decoder, exported, &inner))
        add(reading->symtab, &reading->symtab->inferred, inner.start, inner.end, symbol);
}

static void add_functions(struct reading *reading, struct symbol_table *table)
{
    struct elf_symbol found;

    while (symbol_table_next(table, SYMBOL_CODE | SYMBOL_UNTYPED, &found)) {
        struct symbol symbol = {.name = found.name, .is_local = found.is_local};

        if (!object_has_code_at(reading->object, found.address))
            continue;
        if (found.size)
            add(reading->symtab, &reading->symtab->sized, found.address, found.address + found.size,
                symbol);
        else if (found.kind != SYMBOL_UNTYPED)
            add_sizeless(reading, found.address, symbol);
        if (reading->inner_searches_left)
            add_inner(reading, &found);
    }
}

static void keep_names_and_close(struct symtab *symtab, struct symbol_table *table)
{
    *array_add(&symtab->strings) = table->names;
    table->names = NULL;
    symbol_table_close(table);
}

static void find_stubs(struct reading *reading, const GElf_Shdr *section)
{
    size_t size = MIN(section->sh_size, (size_t)MAX_STUBS * PLT_STUB_MAX_SIZE);
    uint8_t *code = memory_new(size + 1, 1);

    if (!object_read(reading->object, section->sh_offset, code, size))
        size = 0;
    for (size_t at = 0, length; at < size && reading->stubs.count < MAX_STUBS; at += length) {
        length = MIN(plt_stub_size(section->sh_entsize, code + at, size - at), size - at);

        uint64_t start = section->sh_addr + at;
        uint64_t slot = plt_stub_slot(reading->decoder, code + at, length, start);
        if (slot)
            *(struct code_range *)table_put(&reading->stubs, slot) =
                (struct code_range){start, start + length};
    }
    free(code);
}

static void add_stub(const struct relocation *relocation, void *context)
{
    struct reading *reading = context;
    const struct code_range *stub = table_find(&reading->stubs, relocation->address);
    struct symtab *symtab = reading->symtab;
    struct symbol symbol = {.name = "", .is_stub = true};
    struct elf_symbol target;

    if (!stub)
        return;
    if (relocation->kind == RELOCATION_RESOLVED) {
        uint32_t resolver = ranges_find(&symtab->sized, relocation->addend);

        if (resolver != RANGE_NONE)
            symbol.name = symtab->symbols.items[resolver].name;
    } else if (symbol_table_get(&reading->dynamic, relocation->symbol, &target)) {
        symbol.name = target.name;
    }
    add(symtab, &symtab->inferred, stub->start, stub->end, symbol);
}

static void add_stubs(struct reading *reading)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got"};
    Elf *elf = object_elf(reading->object);
    GElf_Shdr header;

    for (size_t i = 0; reading->decoder && i < COUNT_OF(names); i++)
        if (gelf_getshdr(section_named(elf, names[i]), &header))
            find_stubs(reading, &header);
    elf_end(elf);
    if (reading->stubs.count)
        relocations_each(reading->object, add_stub, reading);
}

static bool is_better_alias(uint32_t value, uint32_t other, const void *context)
{
    const struct symbol *symbols = context;

    if (symbols[value].is_local != symbols[other].is_local)
        return symbols[other].is_local;
    return name_is_better(symbols[value].name, symbols[other].name);
}

struct symtab *symtab_read(struct object *object, const struct object *debug)
{
    struct symtab *symtab = memory_new(1, sizeof(*symtab));
    struct reading reading = {.symtab = symtab,
                              .object = object,
                              .decoder = object_is_native(object) ? decoder_open() : NULL,
                              .stubs = TABLE_OF(struct code_range)};
    struct symbol_table full;

    if (!symbol_table_open(&full, debug, SYMBOLS_SYMTAB))
        symbol_table_open(&full, object, SYMBOLS_SYMTAB);
    add_functions(&reading, &full);
    keep_names_and_close(symtab, &full);

    if (reading.decoder && !symtab->symbols.count && object_is_called(object, "libc.so.6"))
        reading.inner_searches_left = MAX_INNER_SEARCHES;
    symbol_table_open(&reading.dynamic, object, SYMBOLS_DYNSYM);
    add_functions(&reading, &reading.dynamic);
    ranges_sort(&symtab->sized, is_better_alias, symtab->symbols.items);
    add_stubs(&reading);
    ranges_sort(&symtab->inferred, is_better_alias, symtab->symbols.items);
    keep_names_and_close(symtab, &reading.dynamic);

    table_free(&reading.stubs);
    decoder_close(reading.decoder);
    cfi_close(reading.cfi);
    return symtab;
}

void symtab_free(struct symtab *symtab)
{
    array_each (strings, &symtab->strings)
        free(*strings);
    array_free(&symtab->strings);
    array_free(&symtab->symbols);
    ranges_free(&symtab->sized);
    ranges_free(&symtab->inferred);
    free(symtab);
}

char *symtab_name_at(const struct symtab *symtab, uint64_t address)
{
    uint32_t index = ranges_find(&symtab->sized, address);
    char *name, *stub;

    if (index == RANGE_NONE)
        index = ranges_find(&symtab->inferred, address);
    if (index == RANGE_NONE)
        return NULL;
    name = name_readable(symtab->symbols.items[index].name);
    if (!symtab->symbols.items[index].is_stub)
        return name;
    stub = text_format("%s@plt", name);
    free(name);
    return stub;
}
