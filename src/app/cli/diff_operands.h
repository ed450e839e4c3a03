/* The two operands of `memtrace diff`. */
#pragma once

#include "model/selection.h"

struct diff_side {
    const char *text; /* as it was given */
    const char *recording;
    struct selection selection;
};

/* Reads FILE, FILE@SNAPSHOT or FILE@FROM..TO. A file that exists under the whole text is meant as
 * it is. Returns 0 or -EINVAL; the caller frees `out->recording` either way. */
int side_parse(const char *text, struct selection selection, struct diff_side *out,
               struct error *error);
