/* From the names that a linker sees to those that a programmer wrote. */
#pragma once

#include "model/short_name.h"

/* Demangles, and drops symbol versions and the suffixes of compiler clones. The caller frees it. */
char *name_readable(const char *symbol);
/* The length of a symbol without its version and those suffixes. */
size_t name_stem_length(const char *symbol);
bool name_is_mangled(const char *symbol);
/* Of two names for the same code, whether `name` is the likelier to be the one that was called. */
bool name_is_better(const char *name, const char *other);
