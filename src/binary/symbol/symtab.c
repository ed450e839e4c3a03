/* Tables are read a piece at a time, not through libelf, which would keep the whole of each. */
#include "binary/symbol/symtab.h"

#include "binary/symbol/glibc_inner.h"
#include "binary/symbol/name.h"
#include "binary/symbol/ranges.h"
#include "binary/unwind/cfi.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SYMBOLS (4U << 20)
#define MAX_STUBS (1U << 18)
#define MAX_STUB_BYTES 16
#define RECORDS_PER_READ 512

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

struct symbol_section {
    const struct object *file;
    GElf_Shdr header;
    char *strings;
    uint64_t strings_size;
};

struct reading {
    struct symtab *symtab;
    struct object *object;
    struct cfi *cfi;
    bool is_stripped_glibc;
    struct symbol_section section;
    struct table stubs; /* of struct range, by the GOT slot that each jumps through */
};

static void each_record(struct reading *reading, const GElf_Shdr *header, size_t size,
                        void (*visit)(struct reading *reading, const void *record))
{
    uint64_t left = header->sh_size / size, offset = header->sh_offset;
    char *records = memory_new(RECORDS_PER_READ, size);

    while (left) {
        size_t count = left < RECORDS_PER_READ ? left : RECORDS_PER_READ;

        if (!object_read(reading->section.file, offset, records, count * size))
            break;
        for (size_t i = 0; i < count; i++)
            visit(reading, records + i * size);
        left -= count;
        offset += count * size;
    }
    free(records);
}

static void add(struct symtab *symtab, struct ranges *ranges, uint64_t start, uint64_t end,
                struct symbol symbol)
{
    if (!symbol.name || symtab->symbols.count == MAX_SYMBOLS)
        return;
    ranges_add(ranges, start, end, symtab->symbols.count);
    *array_add(&symtab->symbols) = symbol;
}

static const char *name_of(const struct symbol_section *section, const Elf64_Sym *entry)
{
    if (entry->st_name >= section->strings_size || !section->strings[entry->st_name])
        return NULL;
    return section->strings + entry->st_name;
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
    uint64_t start, end;

    if (!cfi_function_at(cfi_of(reading), address, &start, &end) || address - start > 1) {
        start = address;
        end = address + 1;
    }
    add(reading->symtab, &reading->symtab->inferred, start, end, symbol);
}

static void add_inner(struct reading *reading, const Elf64_Sym *entry, const char *exported)
{
    struct range outer = {.start = entry->st_value, .end = entry->st_value + entry->st_size}, inner;
    struct symbol symbol = {.name = glibc_inner_name(exported), .is_local = true};

    if (symbol.name && glibc_inner_find(reading->object, cfi_of(reading), outer, &inner))
        add(reading->symtab, &reading->symtab->inferred, inner.start, inner.end, symbol);
}

static void add_symbol(struct reading *reading, const void *record)
{
    const Elf64_Sym *entry = record;
    int type = GELF_ST_TYPE(entry->st_info);
    struct symbol symbol = {
        .name = name_of(&reading->section, entry),
        .is_local = GELF_ST_BIND(entry->st_info) == STB_LOCAL,
    };

    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS ||
        !object_has_code_at(reading->object, entry->st_value) ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && (type != STT_NOTYPE || !entry->st_size)))
        return;
    if (entry->st_size)
        add(reading->symtab, &reading->symtab->sized, entry->st_value,
            entry->st_value + entry->st_size, symbol);
    else
        add_sizeless(reading, entry->st_value, symbol);
    if (reading->is_stripped_glibc && symbol.name)
        add_inner(reading, entry, symbol.name);
}

static Elf_Scn *next_of_type(Elf *elf, Elf_Scn *section, uint32_t type, GElf_Shdr *header)
{
    while ((section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, header) && header->sh_type == type)
            break;
    return section;
}

static bool read_symbols(struct reading *reading, const struct object *file, uint32_t type)
{
    struct symbol_section *section = &reading->section;
    Elf *elf = object_elf(file);
    GElf_Shdr strings;
    bool found;

    *section = (struct symbol_section){.file = file};
    found = next_of_type(elf, NULL, type, &section->header) &&
            gelf_getshdr(elf_getscn(elf, section->header.sh_link), &strings) &&
            strings.sh_type == SHT_STRTAB;
    elf_end(elf);
    if (!found)
        return false;
    section->strings = *array_add(&reading->symtab->strings) = memory_new(strings.sh_size + 1, 1);
    if (!object_read(file, strings.sh_offset, section->strings, strings.sh_size))
        return false;
    section->strings_size = strings.sh_size;
    each_record(reading, &section->header, sizeof(Elf64_Sym), add_symbol);
    return true;
}

/* An x86-64 stub is `jmp *slot(%rip)`, perhaps after endbr64 and the bnd prefix. */
static bool slot_of_stub(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa}, jump[] = {0xff, 0x25}, bnd = 0xf2;
    size_t at = memcmp(code, endbr64, sizeof(endbr64)) == 0 ? sizeof(endbr64) : 0;
    int32_t displacement;
    size_t end;

    at += code[at] == bnd;
    end = at + sizeof(jump) + sizeof(displacement);
    if (end > size || memcmp(code + at, jump, sizeof(jump)) != 0)
        return false;
    memcpy(&displacement, code + at + sizeof(jump), sizeof(displacement));
    *slot = address + end + (uint64_t)(int64_t)displacement;
    return true;
}

static void find_stubs(struct reading *reading, Elf_Scn *section)
{
    uint8_t code[MAX_STUB_BYTES];
    GElf_Shdr header;
    uint64_t slot;
    size_t size;

    if (!gelf_getshdr(section, &header))
        return;
    size = header.sh_entsize == MAX_STUB_BYTES / 2 ? MAX_STUB_BYTES / 2 : MAX_STUB_BYTES;
    for (size_t i = 0; i < header.sh_size / size && i < MAX_STUBS; i++) {
        uint64_t address = header.sh_addr + i * size;

        if (object_read(reading->object, header.sh_offset + i * size, code, size) &&
            slot_of_stub(code, size, address, &slot))
            *(struct range *)table_put(&reading->stubs, slot) =
                (struct range){.start = address, .end = address + size};
    }
}

static void add_stub(struct reading *reading, const void *record)
{
    const Elf64_Rela *relocation = record;
    const struct range *stub = table_find(&reading->stubs, relocation->r_offset);
    const struct symbol_section *section = &reading->section;
    struct symtab *symtab = reading->symtab;
    struct symbol symbol = {.is_stub = true};
    uint64_t index = GELF_R_SYM(relocation->r_info);
    Elf64_Sym entry;

    if (!stub)
        return;
    if (GELF_R_TYPE(relocation->r_info) == R_X86_64_IRELATIVE) {
        uint32_t resolver = ranges_find(&symtab->sized, relocation->r_addend);

        symbol.name = resolver == RANGE_NONE ? NULL : symtab->symbols.items[resolver].name;
    } else if (index < section->header.sh_size / sizeof(entry) &&
               object_read(section->file, section->header.sh_offset + index * sizeof(entry), &entry,
                           sizeof(entry))) {
        symbol.name = name_of(section, &entry);
    }
    add(symtab, &symtab->inferred, stub->start, stub->end, symbol);
}

/* The current section must be the dynamic symbols, to which the relocations refer. */
static void read_stubs(struct reading *reading)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got"};
    Elf *elf = object_elf(reading->object);
    GElf_Shdr header;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        find_stubs(reading, object_section(elf, names[i]));
    for (Elf_Scn *section = NULL; (section = next_of_type(elf, section, SHT_RELA, &header));)
        if (reading->stubs.count && (header.sh_flags & SHF_ALLOC))
            each_record(reading, &header, sizeof(Elf64_Rela), add_stub);
    elf_end(elf);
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
    struct reading reading = {.symtab = symtab, .object = object, .stubs = TABLE_OF(struct range)};

    if (!debug || !read_symbols(&reading, debug, SHT_SYMTAB))
        read_symbols(&reading, object, SHT_SYMTAB);
    reading.is_stripped_glibc = !symtab->symbols.count && object_is_called(object, "libc.so.6");
    read_symbols(&reading, object, SHT_DYNSYM);
    ranges_sort(&symtab->sized, is_better_alias, symtab->symbols.items);
    read_stubs(&reading);
    ranges_sort(&symtab->inferred, is_better_alias, symtab->symbols.items);
    table_free(&reading.stubs);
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
