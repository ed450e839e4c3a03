#pragma once

#include "app/commands/diff.h"

/* Reads FILE, FILE@SNAPSHOT or FILE@FROM..TO. A file that exists under the whole text is meant as
 * it is. Returns 0 or -EINVAL; the caller frees `out->recording` either way. */
int side_parse(const char *text, struct selection selection, struct diff_side *out,
               struct error *error);
