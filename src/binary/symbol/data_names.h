/* The short names of variables and classes, from their symbols. */
#pragma once

#include "model/short_name.h"

/* The caller frees what these give, which is not yet safe to print. */
char *short_name_of_variable(const char *symbol);
/* `mangled` is a type as RTTI spells it. Gives NULL unless it is the name of a class. The block in
 * which a std::shared_ptr keeps its counts is named by what it points to. */
char *short_name_of_class(const char *mangled);
