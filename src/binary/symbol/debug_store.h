/* Debug files by build id, from the places that the user named. */
#pragma once

#include "binary/symbol/symbolizer.h"

struct debug_store;

/* `search` must outlive the store. */
struct debug_store *debug_store_new(const struct debug_search *search);
void debug_store_free(struct debug_store *store);
/* Both give a file whose build id is `id`, or NULL. A NULL store has no files. */
struct object *debug_store_find(struct debug_store *store, const char *id);
struct object *debug_store_fetch(struct debug_store *store, const char *id);
