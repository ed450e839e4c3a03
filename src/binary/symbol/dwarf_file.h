/* A file's DWARF, opened so that libdw sees only the sections that are needed, within the limits
 * of object.h, and none that would make it open another file. */
#pragma once

#include "binary/elf/object.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    struct object *object;
    Elf *elf;
    Dwarf *dwarf; /* NULL when the file has none that is usable */
    uint64_t size;
    Elf_Data *entries, *strings, *line_strings, *lines;
};

void dwarf_file_open(struct dwarf_file *file, struct object *object);
/* Frees what libdw has parsed, which it otherwise keeps for ever. The sections stay in memory. */
void dwarf_file_restart(struct dwarf_file *file);
void dwarf_file_close(struct dwarf_file *file);
/* Whether a string lies wholly in the file. libdw can return one that starts just past the end. */
bool dwarf_file_holds(const struct dwarf_file *file, const char *text);
/* An attribute of an entry or its origin, if it is a string that one of the files holds; or NULL.
 */
const char *dwarf_file_text(const struct dwarf_file *file, const struct dwarf_file *shared,
                            Dwarf_Die *entry, unsigned name);
/* The length of the line program at an offset in .debug_line, or UINT64_MAX. */
uint64_t dwarf_file_line_bytes(const struct dwarf_file *file, uint64_t offset);
