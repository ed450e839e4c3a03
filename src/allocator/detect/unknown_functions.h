/* The functions of a known allocator that seem to allocate or free, and get no probe. */
#pragma once

#include "binary/elf/object.h"

struct unknown_function {
    char *name;
    bool in_use;
};

struct unknown_functions {
    ARRAY(struct unknown_function) list;
};

/* Those of the allocator, as a plan names it, in that file. One that is linked into a program is
 * in use if the program's own code calls it. */
struct unknown_functions unknown_functions_find(struct object *object, const char *allocator_name);
/* Marks those that `user` imports as in use. */
void unknown_functions_mark_imports(struct unknown_functions *functions, const struct object *user);
void unknown_functions_free(struct unknown_functions *functions);
