/* The symbols that a file defines. */
#pragma once

#include "binary/elf/object.h"

struct elf_symbol {
    const char *name; /* holds only during the visit */
    uint64_t address;
    unsigned type; /* STT_FUNC and so on */
    bool outdated; /* a version that is kept for old programs */
};

typedef void symbol_visitor(const struct elf_symbol *symbol, void *context);

/* Visits those of both tables, so most of them twice. Does nothing if `file` is NULL. */
void symbols_each(const struct object *file, symbol_visitor *visit, void *context);
/* Whether some symbol's name has this short text in it. Far quicker than a visit. */
bool symbols_mention(const struct object *file, const char *text);
