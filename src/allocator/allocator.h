/* The interface behind which each allocator keeps all that memtrace knows about it. */
#pragma once

#include "allocator/entry_points.h"
#include "binary/code/code.h"
#include "binary/elf/linkage.h"

/* A list that ends with NULL. */
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* The list itself may be NULL. */
#define texts_each(text, list) for (const char *const *(text) = (list); (text) && *(text); (text)++)

enum marker_rule {
    MARKER_ANY,
    MARKER_GLOBAL,    /* it is a name that any program might give to a private function */
    MARKER_IS_MALLOC, /* the allocator can also be built to leave malloc to another */
};

#define MAX_ENTRY_LISTS 5

/* One way in which a file can hold an allocator. A file holds each variant whose marker it defines.
 * But under one prefix, only the first variant that starts with `c_entry_points` counts. */
struct allocator_variant {
    const char *prefix; /* of its marker and its entry points */
    const char *marker; /* a function's name */
    enum marker_rule marker_rule;
    const struct entry_point *entry_lists[MAX_ENTRY_LISTS + 1];
};

/* Ends with one that has no marker. */
#define VARIANTS(...) ((const struct allocator_variant[]){__VA_ARGS__, {0}})

/* A file whose code is searched for the way that its allocator was built. */
struct examined_file {
    const struct object *object;
    struct code *code;
    struct table definitions; /* struct symbol_definition, of all `examined_functions` */
};

struct build_sizing {
    enum size_rule rule;
    uint64_t variable; /* the address of the one that the rule reads, or 0 */
};

#define UNRECOGNISED_BUILD ((struct build_sizing){SIZE_REQUESTED, 0})

/* For an allocator that keeps one word before each block, and the next block's after it. These show
 * from outside the process that a block has been freed. */
struct block_headers {
    enum size_rule rule; /* of the blocks that have them */
    /* `next_header` is 0 if it could not be read. */
    bool (*show_free)(uint64_t address, uint64_t usable, uint64_t header, uint64_t next_header);
    /* Whether a block's first word, which has just changed, links it into a free list. */
    bool (*is_free_link)(uint64_t address, uint64_t word);
};

/* How to find a large block in the memory that an entry point with PROBE_GROWTH has returned. */
struct heap_growth {
    uint64_t mapping_header;     /* the bytes before a block that has a mapping of its own */
    enum size_rule mapping_rule; /* of such a block */
    uint64_t break_padding;      /* the break moves by this much more than a block needs */
};

struct heap_walker;

/* Every field but the name and the variants may be left out. */
struct allocator {
    const char *name; /* in recordings and messages */
    const struct allocator_variant *variants;

    /* Size classes and layouts depend on versions and build options. So this gives a rule only for
     * a version that it knows, and only if the constants that the rule rests on are in the
     * functions that must use them. It may ask for the listed functions under any prefix of a
     * variant. */
    struct build_sizing (*recognise)(const struct examined_file *file);
    const char *const *examined_functions;

    const struct heap_walker *walker; /* for scans; see heap_walk.h */

    const struct block_headers *headers;
    struct heap_growth growth;
    /* None of its stores writes a size that its rule reads, even where one looks like that. */
    bool stores_no_size;
    /* The functions that its `operator new` may jump to through a pointer. */
    const char *const *failure_handlers;

    /* How the names of its own functions begin, after any underscores or a C++ name's length. */
    const char *const *symbol_prefixes;
    /* Functions that are never inlined, so a call from the program shows that the fast path was.
     * Prefixes, mangling and a compiler's clones add to their names. */
    const struct entry_point *slow_paths;
    /* How the entry points begin that a compiler may clone, as in mi_malloc.constprop.0. */
    const char *const *cloned_prefixes;

    /* These find functions that seem to allocate, and that no variant lists. All but the first are
     * patterns for fnmatch. */
    const char *const *libraries;          /* how the names of its shared libraries begin */
    const char *const *library_functions;  /* its functions in such a library */
    const char *const *linked_functions;   /* and in any other file */
    const char *const *harmless_functions; /* which make no block, or call one that is probed */
};

#define SLOW_PATH(name)                                         \
    {                                                           \
        name, "", ROLE_FREE, QUIRK(QUIRK_SERVES_INLINED), false \
    }

bool text_starts_with_any(const char *text, const char *const *prefixes);

/* NULL if the file does not define it, as the next. */
const struct symbol_definition *examined_symbol(const struct examined_file *file,
                                                const char *prefix, const char *name);
const struct decoded_function *examined_function(const struct examined_file *file,
                                                 const char *prefix, const char *name);
