/* Finds the files that hold an object's debug data. Each is checked to be the one that was meant.
 * Both functions return a reference for the caller to release, or NULL. */
#pragma once

#include "binary/symbol/debug_store.h"

/* The separate debug file, by build id or .gnu_debuglink; NULL too when it has its own DWARF. */
struct object *debug_file_find(const struct object *object, struct debug_store *store);
/* The file into which dwz moved the DWARF that `file` shares with others. */
struct object *debug_file_find_shared(const struct object *file, struct debug_store *store);
