/* Lists the variables of a Python program: each module's globals, and each running frame's locals.
 */
#pragma once

#include "runtime/python/python.h"

/* Addresses of objects. Names are read only when they are wanted. */
struct python_variable {
    uint64_t value;
    uint64_t name;
    uint64_t scope; /* the name of its module or function */
    enum {
        SCOPE_MODULE,
        SCOPE_SCRIPT, /* `scope` is the path of the file that runs as __main__ */
        SCOPE_FUNCTION,
    } kind;
    bool is_of_library; /* the standard one */
};

struct python_variables {
    ARRAY(struct python_variable) list;
};

/* A module comes before those that import from it. The caller frees the list, as for the next. */
struct python_variables python_globals(const struct python *python,
                                       const struct runtime_memory *memory);
/* The oldest thread's come first, and in each thread those of the outermost frame. */
struct python_variables python_locals(const struct python *python,
                                      const struct runtime_memory *memory);
/* As `service.SESSIONS` or `serve.<locals>.cache`, or NULL. The caller frees it. */
char *python_variable_name(const struct python *python, const struct runtime_memory *memory,
                           const struct python_variable *variable);
