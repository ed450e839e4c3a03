/* `memtrace diff`: what changed between two recordings, or two parts of one. */
#pragma once

#include "app/cli/sides.h"
#include "report/diff/formats.h"

struct diff_options {
    struct diff_side old;
    struct diff_side new;
    enum diff_format_id format;
    unsigned top;       /* stacks to show, 0 for all */
    const char *output; /* "-" for stdout */
};

int diff_run(const struct diff_options *options, struct error *error);
