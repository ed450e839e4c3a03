/* libdw joins each file of a line table to its directory, so a small header that lists many files
 * in one long directory takes their product in memory. This says how much, before libdw sees it. */
#pragma once

#include "binary/symbol/dwarf_file.h"

/* At most how many bytes the paths of the table at an offset in .debug_line take, or UINT64_MAX if
 * its header makes no sense. `directory` is the unit's own, or NULL. */
uint64_t line_header_path_bytes(const struct dwarf_file *file, uint64_t offset,
                                const char *directory);
