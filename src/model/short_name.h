/* Demangled C++ and Rust names, as short as a programmer writes them. */
#pragma once

#include "base/base.h"

/* Longer names are cut when they are demangled, and end in "...". */
#define NAME_MAX_BYTES 4096
/* A longer name loses its innermost template arguments, and failing that its end. */
#define SHORT_NAME_MAX_BYTES 160

/* Drops default template arguments and inline namespaces. The caller frees what these two give. */
char *short_name(const char *text);
/* Also drops the result's type and the parameters, and folds long template arguments:
 * "std::vector<...>::_M_realloc_insert<...>". */
char *short_name_of_function(const char *text);
