/* Parses the value of --allocator. */
#pragma once

#include "base/base.h"
#include "shared.h"

/* A function that the user has named with --allocator. */
struct named_function {
    const char *text; /* as it was given; borrowed */
    char *file;       /* NULL for any file or, with an offset, the program */
    char *name;       /* as written, also if it is an offset */
    bool by_offset;
    uint64_t offset;
    enum probe_role role;
    /* A letter each: s size, n count, a alignment, p pointer, - of no interest. */
    char arguments[7];
};

struct named_functions {
    ARRAY(struct named_function) list;
};

/* Adds ROLE=[FILE:]FUNCTION[(ARGUMENT,...)]. Returns 0 or -EINVAL. */
int named_functions_add(struct named_functions *functions, const char *text, struct error *error);
void named_functions_free(struct named_functions *functions);
