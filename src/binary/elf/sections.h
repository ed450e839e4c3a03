/* A file's sections, through a libelf handle that is held to limits. */
#pragma once

#include "base/base.h"

#include <gelf.h>

/* What a file can make us allocate. Past a limit, it loses that kind of data and nothing else. */
#define OBJECT_MAX_SEGMENTS 256
#define OBJECT_MAX_SECTIONS 4096
#define OBJECT_MAX_NOTE_BYTES (16ULL << 20)
#define OBJECT_MAX_TABLE_BYTES (256ULL << 20) /* each table of symbols, strings or unwind data */
#define OBJECT_MAX_DWARF_BYTES (1ULL << 30)   /* the DWARF that is used, once inflated */
/* Data above OBJECT_SMALL_BYTES may be only so many times the file's blocks on disk, which stops
 * sparse files and compression bombs and leaves room for file systems that compress. */
#define OBJECT_SMALL_BYTES (32ULL << 20)
#define OBJECT_MAX_EXPANSION 32

struct elf_file {
    int fd;
    uint64_t size;       /* when it was opened */
    uint64_t affordable; /* the bytes in memory that its blocks on disk account for */
};

/* Serves object_elf. `thread_fd` is a copy of the file's descriptor that only the calling thread
 * uses and that outlives the handle, or -1. */
Elf *sections_open(const struct elf_file *file, int thread_fd);

/* The first section of that name that has contents, or NULL. */
Elf_Scn *section_named(Elf *elf, const char *name);
/* The next section of a type, or NULL. The search starts at the first if `after` is NULL. */
Elf_Scn *section_of_type(Elf *elf, Elf_Scn *after, uint32_t type, GElf_Shdr *header);
/* Makes a section an empty, nameless one in this handle, so that no library reads it. */
void section_hide(Elf_Scn *section);
/* The bytes that a section takes in memory, inflated if it is compressed. */
uint64_t section_size(Elf_Scn *section);
