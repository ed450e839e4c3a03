/* What memtrace knows about allocators: names, argument roles and size rules. */
#pragma once

#include "base/base.h"
#include "shared.h"

/* A list that ends with NULL. */
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Entry points come in families, and an allocator lists those that it implements itself. */
enum family {
    FAMILY_C = 1,
    FAMILY_C_EXTRA = 2, /* which glibc builds on realloc and free */
    FAMILY_MALLOCX = 4,
    FAMILY_CXX = 8,     /* which libstdc++ builds on malloc and free */
    FAMILY_GROWTH = 16, /* by which it gets memory; planned apart from the rest */
    FAMILY_TCMALLOC = 32,
    FAMILY_MIMALLOC = 64,
    FAMILY_MIMALLOC_AS_MALLOC = 128, /* other systems' names, which it takes along with malloc */
    FAMILY_GOOGLE = 256,             /* what Google's tcmalloc adds to C and C++ */
};

/* Puts an enum probe_quirk among an entry point's flags. */
#define QUIRK_SHIFT 8
#define QUIRK(quirk) ((quirk) << QUIRK_SHIFT)

struct entry_point {
    const char *name;
    /* A letter for each argument: s size, n count, a alignment, p pointer, - of no interest. */
    const char *arguments;
    enum family family;
    enum probe_role role;
    unsigned flags; /* enum probe_flag, and a QUIRK */
    bool hot;
};

enum marking {
    MARKER_ANY,
    MARKER_GLOBAL,    /* it is a name that any program might give to a private function */
    MARKER_IS_MALLOC, /* the allocator can also be built to leave malloc to another */
};

#define UNKNOWN_ALLOCATOR "unknown"

struct allocator {
    const char *name;
    const char *prefix; /* of its marker and its entry points */
    const char *marker; /* a function that a file defines if it holds this allocator */
    enum marking marking;
    unsigned families;
    enum size_rule size_rule; /* unless builds.c can tell a better one from the code */
};

extern const struct entry_point entry_points[];
extern const size_t entry_point_count;
/* A file holds the rows whose markers it defines; but of those that have FAMILY_C under one prefix,
 * only the first. The rows with one name are one allocator. */
extern const struct allocator allocators[];
extern const size_t allocator_count;

/* The functions that an allocator's `operator new` may jump to through a pointer. */
extern const char *const failure_handlers[];
extern const size_t failure_handler_count;

/* Whether a symbol names an entry point, or a compiler's clone or cold part of one. */
bool entry_point_is_named(const char *symbol);
/* The cookie for the function's first instruction. */
struct probe_cookie entry_point_cookie(const struct entry_point *entry, enum size_rule size_rule);
