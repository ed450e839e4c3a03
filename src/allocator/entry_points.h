/* Describes an allocator's functions, and lists those that several allocators implement. */
#pragma once

#include "base/base.h"
#include "shared.h"

/* Puts an enum probe_quirk among an entry point's flags. */
#define QUIRK_SHIFT 8
#define QUIRK(quirk) ((quirk) << QUIRK_SHIFT)

/* The nothrow forms count too: they run the new-handler, and may be built on the others. */
#define THROWS PROBE_MAY_THROW

/* A list of these ends with one that has no name. */
struct entry_point {
    const char *name;
    /* A letter for each argument: s size, n count, a alignment, p pointer, - of no interest. */
    const char *arguments;
    enum probe_role role;
    unsigned flags; /* enum probe_flag, and a QUIRK */
    bool hot;
};

extern const struct entry_point c_entry_points[];
/* A C library builds these on realloc and free, so it needs no probes on them. */
extern const struct entry_point c_extra_entry_points[];
#define C_LISTS c_entry_points, c_extra_entry_points
/* libstdc++ builds these on malloc and free. */
extern const struct entry_point cxx_entry_points[];
/* jemalloc and Google's tcmalloc added these to C and C++, and others have taken them up. */
extern const struct entry_point mallocx_entry_points[];
extern const struct entry_point google_entry_points[];

/* Patterns for the names that later versions of those extensions, or of C, are likely to add. */
#define EXTENSION_PATTERNS "*allocx", "*alloc_at_least", "__size_returning_*", "tcmalloc_*_new*"
#define C_PATTERNS "malloc_*", "calloc*", "realloc*", "free_*", "aligned_*", "*alloc_at_least"

/* The cookie for the function's first instruction. */
struct probe_cookie entry_point_cookie(const struct entry_point *entry, enum size_rule size_rule);
