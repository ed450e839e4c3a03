#include "binary/elf/symbols.h"

#include "binary/symbol/name.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SYMBOLS (4U << 20)
#define VERSION_HIDDEN 0x8000
#define SEARCH_CHUNK (64U << 10)
/* Names can overlap, so a small table could make us read the same bytes for ever. */
#define NAME_BYTES_PER_TABLE_BYTE 16

static const GElf_Word table_types[] = {SHT_DYNSYM, SHT_SYMTAB};

static Elf_Scn *first_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

static Elf_Scn *find_table(Elf *elf, GElf_Word type, GElf_Shdr *strings)
{
    GElf_Shdr header;
    Elf_Scn *table = first_of_type(elf, type, &header);

    return table && gelf_getshdr(elf_getscn(elf, header.sh_link), strings) &&
                   strings->sh_type == SHT_STRTAB
               ? table
               : NULL;
}

static bool is_outdated(const char *name, size_t length, Elf_Data *versions, int index)
{
    const char *mark = memchr(name, '@', length);
    GElf_Versym version;

    if (mark)
        return mark[1] != '@';
    return versions && gelf_getversym(versions, index, &version) && (version & VERSION_HIDDEN);
}

static void visit_table(const struct object *file, Elf *elf, GElf_Word type, symbol_visitor *visit,
                        void *context)
{
    GElf_Shdr strings, header;
    Elf_Scn *table = find_table(elf, type, &strings);
    if (!table)
        return;

    Elf_Data *entries = elf_getdata(table, NULL);
    Elf_Data *versions =
        type == SHT_DYNSYM ? elf_getdata(first_of_type(elf, SHT_GNU_versym, &header), NULL) : NULL;
    char *names = memory_new(strings.sh_size + 1, 1);
    int64_t allowance = NAME_BYTES_PER_TABLE_BYTE * (int64_t)strings.sh_size;
    GElf_Sym entry;

    if (!object_read(file, strings.sh_offset, names, strings.sh_size))
        allowance = 0;
    for (int i = 0; allowance > 0 && i < (int)MAX_SYMBOLS && gelf_getsym(entries, i, &entry); i++) {
        if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS ||
            entry.st_name >= strings.sh_size)
            continue;
        const char *name = names + entry.st_name;
        size_t length = strnlen(name, NAME_MAX_BYTES);

        allowance -= (int64_t)length;
        if (length)
            visit(&(struct elf_symbol){name, entry.st_value, GELF_ST_TYPE(entry.st_info),
                                       is_outdated(name, length, versions, i)},
                  context);
    }
    free(names);
}

void symbols_each(const struct object *file, symbol_visitor *visit, void *context)
{
    Elf *elf = file ? object_elf(file) : NULL;

    for (size_t i = 0; elf && i < COUNT_OF(table_types); i++)
        visit_table(file, elf, table_types[i], visit, context);
    elf_end(elf);
}

static bool section_holds(const struct object *file, const GElf_Shdr *section, const char *text)
{
    char *chunk = memory_resize(NULL, SEARCH_CHUNK, 1);
    bool found = false;

    for (uint64_t at = 0; !found && at < section->sh_size; at += SEARCH_CHUNK - strlen(text)) {
        size_t size = section->sh_size - at < SEARCH_CHUNK ? section->sh_size - at : SEARCH_CHUNK;

        if (!object_read(file, section->sh_offset + at, chunk, size))
            break;
        found = memmem(chunk, size, text, strlen(text));
    }
    free(chunk);
    return found;
}

bool symbols_mention(const struct object *file, const char *text)
{
    Elf *elf = object_elf(file);
    bool found = false;
    GElf_Shdr strings;

    for (size_t i = 0; elf && !found && i < COUNT_OF(table_types); i++)
        found = find_table(elf, table_types[i], &strings) && section_holds(file, &strings, text);
    elf_end(elf);
    return found;
}
