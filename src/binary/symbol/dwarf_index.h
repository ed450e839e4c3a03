/* What DWARF says of an address: its file and line, and the inlined calls that lead to it. */
#pragma once

#include "binary/symbol/debug_store.h"

#define SYMBOL_MAX_INLINED 64

struct symbol_line {
    const char *function; /* demangled, and as the file has it: not yet safe to print */
    const char *file;     /* NULL when unknown */
    unsigned line;        /* 0 when unknown */
};

struct dwarf_index;

/* Reads the DWARF in `file`, which describes `object`. Returns NULL when it has none. */
struct dwarf_index *dwarf_index_open(const struct object *object, struct object *file,
                                     struct debug_store *store);
void dwarf_index_close(struct dwarf_index *dwarf);
/* Frees the sections if the time up to `now` has paid for reading them, and returns whether
 * it did. The units that have been asked about still answer, and another has them read again. */
bool dwarf_index_drop_sections(struct dwarf_index *dwarf, uint64_t now);

/* Fills at least one line, innermost first. The last is that of the function that holds the code,
 * and only its `function` can be NULL. Names are still mangled, and hold until the next call. */
size_t dwarf_index_lookup(struct dwarf_index *dwarf, uint64_t address,
                          struct symbol_line lines[SYMBOL_MAX_INLINED]);
