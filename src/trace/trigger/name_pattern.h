/* Whether a symbol is the function that the user wrote. */
#pragma once

#include "base/base.h"

enum fit {
    FIT_NONE,
    FIT_LOOSE, /* but for outer namespaces, template arguments or a method's qualifiers */
    FIT_EXACT,
};

/* A function's name in a form for comparing: without a return type, spaces or ABI tags. */
struct spelling {
    char *name;
    char *bare;       /* without template arguments */
    char *parameters; /* from "(" to the end; or NULL */
};

struct name_pattern {
    const char *text; /* borrowed */
    struct spelling spelling;
    char *word; /* the last identifier that is sure to be in the symbol; may be empty */
};

struct spelling spelling_of(const char *readable);
void spelling_free(struct spelling *spelling);

struct name_pattern name_pattern_of(const char *text);
void name_pattern_free(struct name_pattern *pattern);
/* Demangles only symbols that hold the pattern's word. */
enum fit name_pattern_fit(const struct name_pattern *pattern, const char *symbol);
