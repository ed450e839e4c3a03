/* Debug files by build id, from the places that the user named. */
#pragma once

#include "binary/elf/object.h"

/* Where to look for debug files by build id, besides the usual places. */
struct debug_search {
    struct text_list directories;
    bool debuginfod;
};

/* Finds what would keep a search from working: a directory, library or server that is not there. */
int debug_search_check(const struct debug_search *search, struct error *error);

/* Those of --debug-dir and --debuginfod that were not given, or NULL. `search` may be NULL. */
const char *debug_search_flags_left(const struct debug_search *search);

struct debug_store;

/* `search` must outlive the store. */
struct debug_store *debug_store_new(const struct debug_search *search);
void debug_store_free(struct debug_store *store);
/* Both give a file whose build id is `id`, or NULL. A NULL store has no files. */
struct object *debug_store_find(struct debug_store *store, const char *id);
struct object *debug_store_fetch(struct debug_store *store, const char *id);
