/* Names for addresses. One symbolizer belongs to one thread. */
#ifndef MEMTRACE_SYMBOL_H
#define MEMTRACE_SYMBOL_H

#include "object.h"

#define SYMBOL_MAX_INLINED 64

struct symbol_line {
    const char *function; /* demangled, and as the file has it: not yet safe to print */
    const char *file;     /* NULL when unknown */
    unsigned line;        /* 0 when unknown */
};

struct symbolizer;

struct symbolizer *symbolizer_new(void);
void symbolizer_free(struct symbolizer *symbolizer);

/* Names the instruction at a link-time address: the innermost inlined call first, the function
 * that holds the code last. Returns how many lines it filled, 0 when the address lies in no
 * symbol. The strings hold until the next call. The object is held until it is forgotten. */
size_t symbolizer_lookup(struct symbolizer *symbolizer, struct object *object, uint64_t address,
                         struct symbol_line lines[SYMBOL_MAX_INLINED]);
/* Frees what was read from an object. */
void symbolizer_forget(struct symbolizer *symbolizer, struct object *object);
/* Frees what was read from objects that were not asked about since the last trim. */
void symbolizer_trim(struct symbolizer *symbolizer);

#endif
