/* Walks over a file's symbols and over its long branches. Addresses are link-time addresses. */
#pragma once

#include "binary/elf/object.h"

#include <gelf.h>

/* No more code than this is scanned, which bounds what a crafted file can cost. */
#define MAX_SCANNED_BYTES (1ULL << 30)

struct symbol_walk {
    Elf *elf; /* borrowed */
    Elf_Data *data;
    size_t names; /* the section that holds them */
    int index;
    GElf_Sym symbol; /* the current one */
};

/* `table` is SHT_DYNSYM or SHT_SYMTAB. The walk starts before the first symbol. */
struct symbol_walk symbol_walk_start(Elf *elf, uint32_t table);
bool symbol_walk_next(struct symbol_walk *walk);
/* The current symbol's, or NULL. */
const char *symbol_walk_name(const struct symbol_walk *walk);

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

typedef bool branch_visitor(struct branch branch, void *context);
/* Tries every byte as the start of a long jump or call, so code that does not decode cannot mislead
 * it. Returns false if `visit` does, which ends the scan, or if some code cannot be read. */
bool scan_far_branches(const struct object *object, branch_visitor *visit, void *context);

struct branches {
    ARRAY(struct branch) list; /* by address */
};

/* Whatever looks like a long jump or call to one of the keys of `targets`. The caller frees it. */
struct branches scan_branches(const struct object *object, const struct table *targets);
