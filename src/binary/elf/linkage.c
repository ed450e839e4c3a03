#include "binary/elf/linkage.h"

#include "binary/arch/instruction.h"
#include "binary/elf/symbol_walk.h"

#include <gelf.h>
#include <limits.h>
#include <string.h>

/* Longer than any name of interest, and keeps a file from making us hash one string for ever. */
#define MAX_NAME 512

uint64_t linkage_key(const char *prefix, const char *name)
{
    char whole[2 * MAX_NAME];
    size_t first = strnlen(prefix, MAX_NAME);
    size_t second = strnlen(name, MAX_NAME);
    memcpy(whole, prefix, first);
    memcpy(whole + first, name, second);
    return hash_bytes(whole, first + second, 0);
}

/* A program that takes the address of a library's function gives its undefined symbol a value, that
 * of a PLT entry. Only the section tells that from a definition. */
static bool defines_function(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

static int rank(const struct definition *definition)
{
    return definition->exported + definition->global;
}

static struct definition definition_of(const GElf_Sym *symbol, uint32_t table)
{
    bool global = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    return (struct definition){
        .address = symbol->st_value,
        .exported = global && table == SHT_DYNSYM,
        .global = global,
        .indirect = GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC,
    };
}

static void read_definitions(Elf *elf, uint32_t table, const struct table *wanted,
                             struct table *out)
{
    for (struct symbol_walk walk = symbol_walk_start(elf, table); symbol_walk_next(&walk);) {
        const char *name = defines_function(&walk.symbol) ? symbol_walk_name(&walk) : NULL;
        if (!name)
            continue;
        uint64_t key = linkage_key("", name);
        if (!table_find(wanted, key))
            continue;
        struct definition found = definition_of(&walk.symbol, table);
        const struct definition *known = table_find(out, key);
        if (!known || rank(&found) > rank(known))
            *(struct definition *)table_put(out, key) = found;
    }
}

struct table linkage_definitions(const struct object *object, const struct table *wanted)
{
    struct table definitions = TABLE_OF(struct definition);
    Elf *elf = object_elf(object);
    if (!elf)
        return definitions;
    read_definitions(elf, SHT_DYNSYM, wanted, &definitions);
    read_definitions(elf, SHT_SYMTAB, wanted, &definitions);
    elf_end(elf);
    return definitions;
}

struct definition linkage_export(const struct object *object, uint64_t key, size_t *symbols_left)
{
    Elf *elf = object_elf(object);
    struct symbol_walk walk = symbol_walk_start(elf, SHT_DYNSYM);
    struct definition found = {0};
    for (; !found.exported && *symbols_left && symbol_walk_next(&walk); --*symbols_left) {
        const char *name = defines_function(&walk.symbol) ? symbol_walk_name(&walk) : NULL;
        if (name && GELF_ST_BIND(walk.symbol.st_info) != STB_LOCAL && linkage_key("", name) == key)
            found = definition_of(&walk.symbol, SHT_DYNSYM);
    }
    elf_end(elf);
    return found;
}

struct slot_reader {
    Elf *elf;
    struct table echo_names;       /* the functions that return their first argument */
    struct table echo_definitions; /* the file's own */
    struct table slots;
    bool is_stripped_static;
};

/* Within libc, and in a static program, such a slot has no symbol: only its resolver names it.
 * In a stripped one nothing does. These are all string functions, though, and only one that returns
 * its first argument can give an allocator's result. */
static void add_resolved_slot(struct slot_reader *reader, const GElf_Rela *relocation)
{
    if (reader->is_stripped_static)
        *(struct slot *)table_put(&reader->slots, relocation->r_offset) = (struct slot){0, 0, true};
    table_each (at, &reader->echo_definitions) {
        const struct definition *definition = table_value(&reader->echo_definitions, at);
        if (definition->indirect && definition->address == (uint64_t)relocation->r_addend)
            *(struct slot *)table_put(&reader->slots, relocation->r_offset) =
                (struct slot){table_key(&reader->echo_definitions, at), 0, true};
    }
}

static void add_named_slot(struct slot_reader *reader, const GElf_Rela *relocation,
                           size_t symbol_section)
{
    Elf_Scn *section = elf_getscn(reader->elf, symbol_section);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!section || !gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM ||
        GELF_R_SYM(relocation->r_info) > INT_MAX ||
        !gelf_getsym(elf_getdata(section, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return;
    const char *name = elf_strptr(reader->elf, header.sh_link, symbol.st_name);
    if (!name)
        return;
    uint64_t key = linkage_key("", name);
    bool own = defines_function(&symbol) && GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC;
    *(struct slot *)table_put(&reader->slots, relocation->r_offset) =
        (struct slot){key, own ? symbol.st_value : 0, table_find(&reader->echo_names, key) != NULL};
}

static void read_slots(struct slot_reader *reader, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Rela relocation;
    for (int i = 0; data && i < INT_MAX && gelf_getrela(data, i, &relocation); i++) {
        if (relocation_fills_slot(GELF_R_TYPE(relocation.r_info)))
            add_named_slot(reader, &relocation, header->sh_link);
        else if (relocation_runs_resolver(GELF_R_TYPE(relocation.r_info)))
            add_resolved_slot(reader, &relocation);
    }
}

struct table linkage_slots(const struct object *object)
{
    static const char *const echoes[] = {"memset",       "memcpy",       "memmove",      "strcpy",
                                         "__memset_chk", "__memcpy_chk", "__memmove_chk"};
    struct slot_reader reader = {
        .elf = object_elf(object),
        .echo_names = TABLE_OF(bool),
        .slots = TABLE_OF(struct slot),
    };
    if (!reader.elf)
        return reader.slots;
    for (size_t i = 0; i < COUNT_OF(echoes); i++)
        table_put(&reader.echo_names, linkage_key("", echoes[i]));
    reader.echo_definitions = linkage_definitions(object, &reader.echo_names);
    reader.is_stripped_static =
        !object_section(reader.elf, ".symtab") && !object_section(reader.elf, ".gnu.version");

    unsigned left = 4; /* linkers make two: .rela.dyn and .rela.plt */
    for (Elf_Scn *section = NULL; left && (section = elf_nextscn(reader.elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            (header.sh_flags & SHF_ALLOC)) {
            read_slots(&reader, section, &header);
            left--;
        }
    }
    table_free(&reader.echo_names);
    table_free(&reader.echo_definitions);
    elf_end(reader.elf);
    return reader.slots;
}
