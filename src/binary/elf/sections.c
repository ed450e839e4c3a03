/* libelf allocates whatever a header claims, so each claim is checked on the copy of the header
 * that the handle keeps. */
#include "binary/elf/sections.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* elf_begin allocates by the section count, so that is checked before. A count of zero with a table
 * present means that the real one, up to 2^32, is in the first entry. */
static bool section_count_is_modest(const Elf64_Ehdr *header)
{
    return !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_shnum <= OBJECT_MAX_SECTIONS &&
           (header->e_shnum || !header->e_shoff);
}

/* A file of the same size that holds only the header, or -1. */
static int header_copy(const struct elf_file *file, const Elf64_Ehdr *header)
{
    struct rlimit limit;
    int fd;

    if (getrlimit(RLIMIT_FSIZE, &limit) || file->size > limit.rlim_cur)
        return -1;
    fd = memfd_create("header", MFD_CLOEXEC);
    if (fd >= 0 && (write(fd, header, sizeof(*header)) != sizeof(*header) ||
                    ftruncate(fd, (off_t)file->size))) {
        close(fd);
        return -1;
    }
    return fd;
}

/* The file can be rewritten between our check of its header and libelf's reading. So libelf begins
 * on a copy of what was checked, and the real file then takes the copy's descriptor. Where our own
 * limits allow no copy, it begins on the file. */
static Elf *begin_on(const struct elf_file *file, int fd, const Elf64_Ehdr *header)
{
    int copy = fd < 0 ? -1 : header_copy(file, header);
    Elf *elf = NULL;

    if (copy < 0)
        return elf_begin(file->fd, ELF_C_READ, NULL);
    if (dup3(copy, fd, O_CLOEXEC) >= 0)
        elf = elf_begin(fd, ELF_C_READ, NULL);
    close(copy);
    if (dup3(file->fd, fd, O_CLOEXEC) >= 0)
        return elf;
    elf_end(elf);
    return NULL;
}

static bool headers_are_modest(Elf *elf)
{
    size_t sections, segments;
    uint64_t notes = 0;

    if (gelf_getclass(elf) != ELFCLASS64 || elf_getshdrnum(elf, &sections) ||
        sections > OBJECT_MAX_SECTIONS || elf_getphdrnum(elf, &segments) ||
        segments > OBJECT_MAX_SEGMENTS)
        return false;
    for (size_t i = 0; i < segments; i++) {
        GElf_Phdr segment;

        if (!gelf_getphdr(elf, (int)i, &segment))
            return false;
        if (segment.p_type != PT_NOTE)
            continue;
        if (segment.p_filesz > OBJECT_MAX_NOTE_BYTES - notes)
            return false;
        notes += segment.p_filesz;
    }
    return true;
}

static uint64_t size_limit(const GElf_Shdr *header)
{
    if (header->sh_type == SHT_NOTE)
        return OBJECT_MAX_NOTE_BYTES;
    /* Only DWARF is compressed in practice, and libelf inflates a string table unasked. */
    if (header->sh_type != SHT_PROGBITS)
        return header->sh_flags & SHF_COMPRESSED ? 0 : OBJECT_MAX_TABLE_BYTES;
    return OBJECT_MAX_DWARF_BYTES;
}

/* Section 0 should be empty, and elf_nextscn passes over it, but a link can lead to it. */
static void hide_oversized_sections(const struct elf_file *file, Elf *elf)
{
    uint64_t total = 0;

    for (Elf_Scn *section = elf_getscn(elf, 0); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;

        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        /* Sections that overlap would each get a copy of the same bytes. */
        if (header.sh_size > size_limit(&header) || total + header.sh_size > file->size ||
            total + header.sh_size > file->affordable)
            section_hide(section);
        else
            total += header.sh_size;
    }
}

Elf *sections_open(const struct elf_file *file, int thread_fd)
{
    Elf64_Ehdr header;
    Elf *elf;

    if (pread(file->fd, &header, sizeof(header), 0) != sizeof(header) ||
        !section_count_is_modest(&header))
        return NULL;
    elf = begin_on(file, thread_fd, &header);
    if (!headers_are_modest(elf)) {
        elf_end(elf);
        return NULL;
    }
    hide_oversized_sections(file, elf);
    return elf;
}

Elf_Scn *section_named(Elf *elf, const char *name)
{
    size_t names;

    if (elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *found;

        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        found = elf_strptr(elf, names, header.sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

Elf_Scn *section_of_type(Elf *elf, Elf_Scn *after, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = after; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

void section_hide(Elf_Scn *section)
{
    GElf_Shdr empty = {.sh_type = SHT_NOBITS};

    gelf_update_shdr(section, &empty);
}

uint64_t section_size(Elf_Scn *section)
{
    GElf_Shdr header;
    Elf64_Chdr compression;

    if (!gelf_getshdr(section, &header))
        return 0;
    if (!(header.sh_flags & SHF_COMPRESSED))
        return header.sh_size;
    /* libelf keeps the bytes that it reads here, so the size cannot change before they inflate. */
    if (!gelf_getchdr(section, &compression))
        return UINT64_MAX;
    return compression.ch_size;
}
