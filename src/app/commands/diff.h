/* `memtrace diff`: what changed between two recordings, or two parts of one. */
#pragma once

#include "app/commands/query.h"

/* name, name on the command line */
#define DIFF_FORMATS(X)      \
    X(DIFF_TEXT, "text")     \
    X(DIFF_SVG, "svg")       \
    X(DIFF_FOLDED, "folded") \
    X(DIFF_JSON, "json")

#define AS_DIFF_FORMAT(format, name) format,
enum diff_format {
    DIFF_FORMATS(AS_DIFF_FORMAT) DIFF_FORMAT_COUNT
};

struct diff_side {
    const char *text; /* as it was given */
    const char *recording;
    struct selection selection;
};

struct diff_options {
    struct diff_side old;
    struct diff_side new;
    enum diff_format format;
    unsigned top;       /* stacks to show, 0 for all */
    const char *output; /* "-" for stdout */
};

int diff_run(const struct diff_options *options, struct error *error);
