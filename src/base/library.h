/* Libraries that few runs need. Loading them only then spares the others dozens more. */
#pragma once

#include "base/base.h"

/* For a list of functions, X(prefix, name): their pointers as members, and their names in order. */
#define AS_FUNCTION_POINTER(prefix, name) __typeof__(prefix##name) *(name);
#define AS_FUNCTION_NAME(prefix, name) #prefix #name,

struct library {
    const char *file;
    const char *package;
    const char *option;           /* that needs it */
    const char *const *functions; /* ends with NULL */
};

/* Fills a struct that has a pointer for each function. Returns dlopen's handle, or NULL. */
void *library_open(const char *file, const char *const *functions, void *pointers);
/* Likewise, for an option. The library is never unloaded, since those that it brings leave handlers
 * behind. */
int library_load(const struct library *library, void *pointers, struct error *error);
