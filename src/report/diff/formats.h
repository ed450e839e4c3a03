/* The forms of a comparison: see docs/reference/diff.md. Write errors stay in the stream. */
#pragma once

#include "analysis/diff/comparison.h"

enum diff_format_id {
    DIFF_TEXT,
    DIFF_SVG,
    DIFF_FOLDED,
    DIFF_JSON,
    DIFF_FORMAT_COUNT
};

struct diff_format {
    const char *name;
    /* `top` is how many stacks to show of each kind, or 0 for all. */
    void (*write)(FILE *out, const struct comparison *comparison, unsigned top);
};

extern const struct diff_format diff_formats[DIFF_FORMAT_COUNT];
