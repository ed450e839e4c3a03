/* What DWARF says of an address: its file and line, and the inlined calls that lead to it. */
#pragma once

#include "binary/symbol/debug_store.h"

struct source;

/* Reads the DWARF in `file`, which describes `object`. Returns NULL when it has none. */
struct source *source_open(const struct object *object, struct object *file,
                           struct debug_store *store);
void source_close(struct source *source);

/* Fills at least one line, innermost first. The last is that of the function that holds the code,
 * and only its `function` can be NULL. Names are still mangled, and hold until the next call. */
size_t source_lookup(struct source *source, uint64_t address,
                     struct symbol_line lines[SYMBOL_MAX_INLINED]);
