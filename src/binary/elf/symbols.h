/* The walk over a file's symbol tables. */
#pragma once

#include "binary/elf/records.h"

/* These are bits, so that a walk can ask for several. */
enum symbol_kind {
    SYMBOL_FUNCTION = 1,
    SYMBOL_RESOLVER = 2, /* the code that chooses an indirect function at run time */
    SYMBOL_UNTYPED = 4,  /* a label, or a function or table that was written in assembly */
    SYMBOL_VARIABLE = 8, /* also a constant, such as a vtable */
    SYMBOL_TLS = 16,     /* its address is an offset in the file's thread-local block */
    SYMBOL_ABSOLUTE = 32,
    /* Another file defines it. If a program takes its address, it has that of a PLT stub. */
    SYMBOL_IMPORT = 64,

    SYMBOL_CODE = SYMBOL_FUNCTION | SYMBOL_RESOLVER,
    SYMBOL_ANY_DEFINED = SYMBOL_CODE | SYMBOL_UNTYPED | SYMBOL_VARIABLE | SYMBOL_TLS,
};

struct elf_symbol {
    const char *name; /* holds while its table is open */
    uint64_t address; /* at link time */
    uint64_t size;
    enum symbol_kind kind;
    bool is_dynamic; /* it is in .dynsym */
    bool is_local;
    bool is_hidden;
    bool is_outdated; /* a version that is kept for old programs; only a walk sets this */
};

/* Bits as well. A symbol of .dynsym is usually in .symtab too. */
enum symbol_tables {
    SYMBOLS_DYNSYM = 1,
    SYMBOLS_SYMTAB = 2,
    SYMBOLS_BOTH = 3,
};

typedef void symbol_visitor(const struct elf_symbol *symbol, void *context);

/* Visits the symbols that have a name and one of the `kinds`, those of .dynsym first. Does nothing
 * if `file` is NULL. A name can be of any length, but the sum of their lengths is limited. */
void symbols_each(const struct object *file, enum symbol_tables tables, unsigned kinds,
                  symbol_visitor *visit, void *context);
/* Whether some symbol's name has this short text in it. Far quicker than a walk. */
bool symbols_mention(const struct object *file, const char *text);

/* One table, for a caller that stops early, keeps the names or looks symbols up by index. */
struct symbol_table {
    struct records entries; /* where the walk stands */
    char *names;            /* to keep them, take this and leave NULL */
    uint64_t names_size;
    uint64_t name_bytes; /* of the symbols that the walk has given */
    uint64_t max_name_bytes;
    uint16_t *versions; /* one for each entry, or NULL */
    Elf64_Sym *all;     /* read by the first lookup */
    bool is_dynamic;
};

/* Returns false if the file has no such table. That leaves an empty one. */
bool symbol_table_open(struct symbol_table *table, const struct object *file,
                       enum symbol_tables which);
void symbol_table_close(struct symbol_table *table);
/* Gives the next symbol that symbols_each would visit. */
bool symbol_table_next(struct symbol_table *table, unsigned kinds, struct elf_symbol *out);
/* The name may be empty. */
bool symbol_table_get(struct symbol_table *table, uint64_t index, struct elf_symbol *out);

enum symbol_detail {
    DETAIL_EXPORTS, /* at most the dynamic symbols */
    DETAIL_FUNCTIONS,
    DETAIL_LINES,
};

/* What the file itself has, without a debug file. */
enum symbol_detail symbol_detail_in(const struct object *file);
