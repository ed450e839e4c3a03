#include "binary/elf/symbols.h"

#include <stdlib.h>
#include <string.h>

#define VERSION_HIDDEN 0x8000
/* Names can overlap, so a small table could make us read the same bytes for ever. */
#define NAME_BYTES_PER_TABLE_BYTE 16

/* A file has at most one table of each type. More would only multiply our work. */
static bool find_table(Elf *elf, enum symbol_tables which, GElf_Shdr *entries, GElf_Shdr *names)
{
    return section_of_type(elf, NULL, which == SYMBOLS_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB, entries) &&
           gelf_getshdr(elf_getscn(elf, entries->sh_link), names) && names->sh_type == SHT_STRTAB;
}

/* Adds a terminator. Gives NULL if the bytes cannot be read. */
static void *read_whole(const struct object *file, uint64_t offset, size_t size)
{
    char *bytes = memory_new(size + 1, 1);

    if (object_read(file, offset, bytes, size))
        return bytes;
    free(bytes);
    return NULL;
}

bool symbol_table_open(struct symbol_table *table, const struct object *file,
                       enum symbol_tables which)
{
    Elf *elf = file ? object_elf(file) : NULL;
    GElf_Shdr entries, names, versions;

    *table = (struct symbol_table){.is_dynamic = which == SYMBOLS_DYNSYM};
    if (find_table(elf, which, &entries, &names))
        table->names = read_whole(file, names.sh_offset, names.sh_size);
    if (table->names) {
        table->entries = records_open(file, &entries, sizeof(Elf64_Sym));
        table->names_size = names.sh_size;
        table->max_name_bytes = NAME_BYTES_PER_TABLE_BYTE * (names.sh_size + entries.sh_size);
        if (table->is_dynamic && section_of_type(elf, NULL, SHT_GNU_versym, &versions) &&
            versions.sh_size >= table->entries.count * sizeof(*table->versions))
            table->versions = read_whole(file, versions.sh_offset, versions.sh_size);
    }
    elf_end(elf);
    return table->names;
}

void symbol_table_close(struct symbol_table *table)
{
    records_close(&table->entries);
    free(table->names);
    free(table->versions);
    free(table->all);
}

static enum symbol_kind kind_of(const Elf64_Sym *entry)
{
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
        return entry->st_shndx == SHN_UNDEF ? SYMBOL_IMPORT : SYMBOL_ABSOLUTE;
    switch (GELF_ST_TYPE(entry->st_info)) {
    case STT_FUNC:
        return SYMBOL_FUNCTION;
    case STT_GNU_IFUNC:
        return SYMBOL_RESOLVER;
    case STT_NOTYPE:
        return SYMBOL_UNTYPED;
    case STT_TLS:
        return SYMBOL_TLS;
    default:
        return SYMBOL_VARIABLE;
    }
}

static struct elf_symbol symbol_of(const struct symbol_table *table, const Elf64_Sym *entry)
{
    return (struct elf_symbol){
        .name = entry->st_name < table->names_size ? table->names + entry->st_name : "",
        .address = entry->st_value,
        .size = entry->st_size,
        .kind = kind_of(entry),
        .is_dynamic = table->is_dynamic,
        .is_local = GELF_ST_BIND(entry->st_info) == STB_LOCAL,
        .is_hidden = GELF_ST_VISIBILITY(entry->st_other) == STV_HIDDEN,
    };
}

bool symbol_table_next(struct symbol_table *table, unsigned kinds, struct elf_symbol *out)
{
    const Elf64_Sym *entry;

    while (table->name_bytes < table->max_name_bytes && (entry = records_next(&table->entries))) {
        if (!(kind_of(entry) & kinds))
            continue;
        *out = symbol_of(table, entry);
        if (!*out->name)
            continue;

        /* In .symtab the version is part of the name, and "@@" marks the current one. */
        const char *mark = strchrnul(out->name, '@');
        out->is_outdated =
            *mark ? mark[1] != '@'
                  : table->versions && table->versions[table->entries.done - 1] & VERSION_HIDDEN;
        table->name_bytes += mark + strlen(mark) - out->name;
        return true;
    }
    return false;
}

bool symbol_table_get(struct symbol_table *table, uint64_t index, struct elf_symbol *out)
{
    struct records *entries = &table->entries;

    if (index >= entries->count)
        return false;
    if (!table->all)
        table->all = read_whole(entries->file, entries->offset, entries->count * entries->size);
    if (table->all)
        *out = symbol_of(table, &table->all[index]);
    else
        entries->count = entries->done = 0; /* so that it is not tried again */
    return table->all;
}

void symbols_each(const struct object *file, enum symbol_tables tables, unsigned kinds,
                  symbol_visitor *visit, void *context)
{
    for (enum symbol_tables which = SYMBOLS_DYNSYM; which <= SYMBOLS_SYMTAB; which++) {
        struct symbol_table table;
        struct elf_symbol symbol;

        if (!(tables & which) || !symbol_table_open(&table, file, which))
            continue;
        while (symbol_table_next(&table, kinds, &symbol))
            visit(&symbol, context);
        symbol_table_close(&table);
    }
}

bool symbols_mention(const struct object *file, const char *text)
{
    Elf *elf = object_elf(file);
    GElf_Shdr entries, names;
    bool found = false;

    for (enum symbol_tables which = SYMBOLS_DYNSYM; !found && which <= SYMBOLS_SYMTAB; which++)
        found = find_table(elf, which, &entries, &names) &&
                object_holds_text(file, &names, (const char *[]){text, NULL});
    elf_end(elf);
    return found;
}

enum symbol_detail symbol_detail_in(const struct object *file)
{
    Elf *elf = object_elf(file);
    enum symbol_detail detail = DETAIL_EXPORTS;

    if (section_named(elf, ".debug_info"))
        detail = DETAIL_LINES;
    else if (section_named(elf, ".symtab"))
        detail = DETAIL_FUNCTIONS;
    elf_end(elf);
    return detail;
}
