/* Names for addresses. One symbolizer belongs to one thread. */
#pragma once

#include "binary/elf/symbols.h"
#include "binary/symbol/dwarf_index.h"

struct symbolizer;

/* `search` may be NULL, and must otherwise outlive the symbolizer. */
struct symbolizer *symbolizer_new(const struct debug_search *search);
void symbolizer_free(struct symbolizer *symbolizer);
/* The file that the search gives for a build id, to be released; or NULL. */
struct object *symbolizer_find_debug_file(struct symbolizer *symbolizer, const char *build_id);
/* What an object has together with its debug file. */
enum symbol_detail symbolizer_detail(struct symbolizer *symbolizer, const struct object *object);

/* Names the instruction at a link-time address: the innermost inlined call first, the function
 * that holds the code last. Returns how many lines it filled, 0 when the address lies in no
 * symbol. The strings hold until the next call. The object is held until it is forgotten. */
size_t symbolizer_lookup(struct symbolizer *symbolizer, struct object *object, uint64_t address,
                         struct symbol_line lines[SYMBOL_MAX_INLINED]);
/* Frees what was read from an object. */
void symbolizer_forget(struct symbolizer *symbolizer, struct object *object);
/* Frees the DWARF sections that it can afford to read again. `now` is by clock_now_ns. */
void symbolizer_shrink(struct symbolizer *symbolizer, uint64_t now);
/* Frees what was read from objects that were not asked about since the last trim. */
void symbolizer_trim(struct symbolizer *symbolizer);
