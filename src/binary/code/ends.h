/* Chooses the instructions at which a function's calls are seen to end. */
#pragma once

#include "binary/code/exits.h"

struct end_search {
    const struct table *entries; /* the addresses of the file's entry sites, as keys */
    const struct table *placed;  /* those of the end sites so far, which cost nothing more */
    bool is_hot;                 /* cheap traps are worth more sites */
    bool result_is_int;
    bool result_is_stored; /* through a pointer, so no store may follow a site */
    bool has_no_headers;   /* the allocator keeps no size before a block */
    bool no_moves;         /* probe the exits themselves */
};

struct end_site {
    uint64_t address;
    struct call_end end;
    bool stepped;
    bool is_fast; /* the fast path ends here */
};

struct end_sites {
    ARRAY(struct end_site) list;
    const char *gap; /* why some exit has no site, or NULL; static */
};

/* Each path to one of the exits passes a site at which its result is known. The caller frees the
 * list. */
struct end_sites ends_choose(const struct exits *exits, const struct end_search *search);
