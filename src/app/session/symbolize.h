/* Enters an epoch's definitions in a catalog, naming each address once. */
#pragma once

#include "app/session/scan_stacks.h"
#include "binary/symbol/kallsyms.h"
#include "model/catalog.h"
#include "model/forgotten.h"

struct debug_search;

struct naming {
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct table modules;   /* id to private state */
    struct table processes; /* likewise, while they run */
    struct table places;    /* the key of a `place_definition` to its location's number */
    uint64_t trimmed_ns;
    struct kallsyms kallsyms;
    struct table probing; /* the kernel addresses that showed probe handling */
    struct scan_stacks scans;
};

/* `search` may be NULL. */
void naming_init(struct naming *naming, struct catalog *catalog, const struct debug_search *search);
/* It also fills in the named sums of the epoch's scans.
 * Returns -EINVAL for a stack that is defined twice or has no process. */
int naming_add(struct naming *naming, const struct epoch *epoch);
/* Follows `catalog_forget`. */
void naming_forget(struct naming *naming, const struct forgotten *forgotten);
void naming_free(struct naming *naming);
