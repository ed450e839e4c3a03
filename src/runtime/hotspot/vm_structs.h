/* The tables in which every HotSpot describes its own structures for debuggers. Its loader and its
 * constructors fill them in, so they are read from the process and not from the file. */
#pragma once

#include "runtime/memory.h"

/* The run-time addresses of the exported variables that describe one table. */
enum vm_table_symbol {
    VM_TABLE,
    VM_STRIDE,
    VM_TYPE_NAME, /* this and the rest hold offsets in an entry */
    VM_FIELD_NAME,
    VM_VALUE,
    VM_ADDRESS, /* of a static field */
    VM_TABLE_SYMBOLS
};

#define VM_TABLES 3 /* fields, types and constants */

struct vm_symbols {
    uint64_t tables[VM_TABLES][VM_TABLE_SYMBOLS];
};

struct vm_structs {
    struct table values;
};

/* Returns false if the file exports no such tables. */
bool vm_symbols_find(struct loaded_file file, struct vm_symbols *out);
struct vm_structs vm_structs_read(const struct vm_symbols *symbols,
                                  const struct runtime_memory *memory);
void vm_structs_free(struct vm_structs *structs);

/* Looks up "Type::field" for an offset or a static field's address, "Type" for a size, or the name
 * of a constant. */
bool vm_structs_find(const struct vm_structs *structs, const char *name, uint64_t *out);
/* The same, with 0 for what is missing. */
uint64_t vm_structs_get(const struct vm_structs *structs, const char *name);
/* Whether a boolean -XX option is on. */
bool vm_structs_flag(const struct vm_structs *structs, const struct runtime_memory *memory,
                     const char *name);

#define VM_NAME_BYTES 96
/* Reads a C string, and cuts it if it is longer. Returns false if there is none or it is empty. */
bool vm_name_read(const struct runtime_memory *memory, uint64_t address, char out[VM_NAME_BYTES]);
