#include "binary/symbol/dwarf_file.h"

#include "binary/symbol/debug_file.h"
#include "binary/symbol/name.h"

#include <dwarf.h>
#include <string.h>

static const char *const needed[] = {
    ".debug_info", ".debug_abbrev",   ".debug_str",    ".debug_str_offsets", ".debug_addr",
    ".debug_line", ".debug_line_str", ".debug_ranges", ".debug_rnglists",
};

/* The table of section names cannot be hidden, so its own name must not be one that libdw reads. */
static Elf_Scn *checked_names_section(Elf *elf)
{
    GElf_Shdr header;
    const char *name;
    size_t index;

    if (elf_getshdrstrndx(elf, &index) || !gelf_getshdr(elf_getscn(elf, index), &header))
        return NULL;
    name = elf_strptr(elf, index, header.sh_name);
    return name && !strstr(name, "debug") ? elf_getscn(elf, index) : NULL;
}

static void hide_all_but(Elf *elf, Elf_Scn *const *kept, size_t count)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        size_t i = 0;

        while (i < count && kept[i] != section)
            i++;
        if (i == count)
            section_hide(section);
    }
}

/* libdw takes for granted that the last string of a section ends inside it. */
static bool strings_end(const Elf_Data *data)
{
    return !data || !data->d_size || ((const char *)data->d_buf)[data->d_size - 1] == '\0';
}

static bool load_sections(struct dwarf_file *file)
{
    Elf_Scn *kept[COUNT_OF(needed) + 1];

    kept[COUNT_OF(needed)] = checked_names_section(file->elf);
    if (!kept[COUNT_OF(needed)])
        return false;
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        uint64_t size;

        kept[i] = section_named(file->elf, needed[i]);
        size = section_size(kept[i]);
        if (size > OBJECT_MAX_DWARF_BYTES - file->size)
            return false;
        file->size += size;
    }
    if (!file->size || !object_affords(file->object, file->size))
        return false;
    hide_all_but(file->elf, kept, COUNT_OF(kept));
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        GElf_Shdr header;

        if (gelf_getshdr(kept[i], &header) && (header.sh_flags & SHF_COMPRESSED) &&
            elf_compress(kept[i], 0, 0) < 0)
            return false;
    }
    file->entries = elf_getdata(section_named(file->elf, ".debug_info"), NULL);
    file->strings = elf_getdata(section_named(file->elf, ".debug_str"), NULL);
    file->line_strings = elf_getdata(section_named(file->elf, ".debug_line_str"), NULL);
    file->lines = elf_getdata(section_named(file->elf, ".debug_line"), NULL);
    return strings_end(file->strings) && strings_end(file->line_strings);
}

static void restart_file(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    file->dwarf = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
}

static void close_file(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    object_release(file->object);
    *file = (struct dwarf_file){0};
}

static void open_file(struct dwarf_file *file, struct object *object)
{
    *file = (struct dwarf_file){.object = object_hold(object), .elf = object_elf(object)};
    if (load_sections(file))
        restart_file(file);
    if (!file->dwarf)
        close_file(file);
}

void debug_info_open(struct debug_info *info, struct object *file, struct debug_store *store)
{
    struct object *shared = debug_file_find_shared(file, store);

    *info = (struct debug_info){0};
    open_file(&info->main, file);
    if (shared)
        open_file(&info->shared, shared);
    object_release(shared);
    debug_info_restart(info);
}

void debug_info_restart(struct debug_info *info)
{
    restart_file(&info->main);
    restart_file(&info->shared);
    if (info->main.dwarf && info->shared.dwarf)
        dwarf_setalt(info->main.dwarf, info->shared.dwarf);
}

void debug_info_close(struct debug_info *info)
{
    close_file(&info->main);
    close_file(&info->shared);
}

/* The bytes from `text` to the end of a section; 0 when it lies outside. */
static size_t bytes_left(const Elf_Data *data, const char *text)
{
    size_t offset = data ? (uintptr_t)text - (uintptr_t)data->d_buf : 0;

    return data && offset < data->d_size ? data->d_size - offset : 0;
}

/* libdw can return a string that starts just past the end. */
static bool holds(const struct dwarf_file *file, const char *text)
{
    size_t inline_bytes = bytes_left(file->entries, text);

    if (inline_bytes)
        return memchr(text, '\0', inline_bytes);
    return bytes_left(file->strings, text) || bytes_left(file->line_strings, text);
}

const char *debug_info_text(const struct debug_info *info, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));

    return text && (holds(&info->main, text) || holds(&info->shared, text)) ? text : NULL;
}

/* A mangled name has the namespaces and parameters. In C, a linkage name is an internal alias. */
const char *debug_info_function(const struct debug_info *info, Dwarf_Die *entry)
{
    const char *name = debug_info_text(info, entry, DW_AT_linkage_name);

    if (!name)
        name = debug_info_text(info, entry, DW_AT_MIPS_linkage_name);
    if (!name || !name_is_mangled(name))
        name = debug_info_text(info, entry, DW_AT_name);
    return name && name[0] ? name : NULL;
}

uint64_t dwarf_file_line_bytes(const struct dwarf_file *file, uint64_t offset)
{
    const Elf_Data *data = file->lines;
    struct {
        uint32_t narrow;
        uint64_t wide;
    } __attribute__((packed)) length;

    if (!data || offset > data->d_size || data->d_size - offset < sizeof(length))
        return UINT64_MAX;
    memcpy(&length, (const char *)data->d_buf + offset, sizeof(length));
    return length.narrow == DWARF3_LENGTH_64_BIT ? length.wide : length.narrow;
}
