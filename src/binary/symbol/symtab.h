/* The functions that an object's symbol tables name, and its PLT stubs. */
#pragma once

#include "binary/elf/object.h"

struct symtab;

/* `debug` is the object's separate debug file, or NULL. Neither is needed afterwards. */
struct symtab *symtab_read(struct object *object, const struct object *debug);
void symtab_free(struct symtab *symtab);
/* The readable name of the function that holds the address, or NULL. The caller frees it. */
char *symtab_name_at(const struct symtab *symtab, uint64_t address);
