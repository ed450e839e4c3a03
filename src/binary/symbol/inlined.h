/* Searches DWARF for the calls of a function that were inlined. */
#pragma once

#include "binary/symbol/debug_store.h"

struct inlined_search {
    const char *word; /* which the function's name has in it */
    /* `symbol` is NULL where DWARF has only the unqualified name, as in C. */
    bool (*is_wanted)(const char *name, const char *symbol, const void *context);
    const void *context;
    /* A function that was inlined into nothing at all leaves no trace in its callers. */
    bool traceless_too;
    uint64_t max_bytes; /* of .debug_info; a file with more is not searched */
};

/* `file` holds the DWARF. Gives the readable name of a function into which the wanted one was
 * inlined, "" if that is not known, or NULL if none was found. The caller frees it. */
char *inlined_find_caller(struct object *file, struct debug_store *store,
                          const struct inlined_search *search);
