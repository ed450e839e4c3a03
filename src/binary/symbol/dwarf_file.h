/* A file's DWARF, opened so that libdw sees only the sections that are needed, within the limits
 * of elf/sections.h, and none that would make it open another file. */
#pragma once

#include "binary/symbol/debug_store.h"

#include <elfutils/libdw.h>

/* Of any walk over a file's entries. */
#define DWARF_MAX_UNITS (1U << 17)
#define DWARF_MAX_DEPTH 256

struct dwarf_file {
    struct object *object;
    Elf *elf;
    Dwarf *dwarf; /* NULL when the file has none that is usable */
    uint64_t size;
    Elf_Data *entries, *strings, *line_strings, *lines;
};

struct debug_info {
    struct dwarf_file main;
    struct dwarf_file shared; /* the one into which dwz moved what `main` shares with others */
};

void debug_info_open(struct debug_info *info, struct object *file, struct debug_store *store);
/* Frees what libdw has parsed, which it otherwise keeps for ever. The sections stay in memory. */
void debug_info_restart(struct debug_info *info);
void debug_info_close(struct debug_info *info);
/* An attribute of an entry or its origin, if it is a string that lies wholly in a file; or NULL. */
const char *debug_info_text(const struct debug_info *info, Dwarf_Die *entry, unsigned name);
/* The name of a function, mangled if it has such a name; or NULL. */
const char *debug_info_function(const struct debug_info *info, Dwarf_Die *entry);
/* The length of the line program at an offset in .debug_line, or UINT64_MAX. */
uint64_t dwarf_file_line_bytes(const struct dwarf_file *file, uint64_t offset);
