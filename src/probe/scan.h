/* Walks over a file's symbols and over its long branches. Addresses are link-time addresses. */
#ifndef MEMTRACE_PROBE_SCAN_H
#define MEMTRACE_PROBE_SCAN_H

#include "object.h"

struct function_symbol {
    const char *name; /* lasts for the visit */
    uint64_t address;
    uint64_t size;
    bool imported; /* then it has no address or size */
    bool public;   /* neither local nor hidden */
};

typedef void symbol_visitor(const struct function_symbol *symbol, void *context);
/* `table` is SHT_DYNSYM or SHT_SYMTAB. Names that are too long to be of interest are left out. */
void scan_functions(const struct object *object, uint32_t table, symbol_visitor *visit,
                    void *context);

struct branch {
    uint64_t from;
    uint64_t to;
};

struct branches {
    ARRAY(struct branch) list; /* by address */
};

/* Whatever looks like a long jump or call to one of the keys of `targets`. The caller frees it. */
struct branches scan_branches(const struct object *object, const struct table *targets);

#endif
