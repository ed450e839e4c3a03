/* Enters an epoch's definitions in a catalog, naming each address once. */
#ifndef MEMTRACE_RECORDER_NAMING_H
#define MEMTRACE_RECORDER_NAMING_H

#include "catalog.h"

struct naming {
    struct catalog *catalog;
    struct symbolizer *symbolizer;
    struct table modules; /* id to private state */
};

void naming_init(struct naming *naming, struct catalog *catalog);
/* Returns -EINVAL for a stack that is defined twice or has no process. */
int naming_add(struct naming *naming, const struct epoch *epoch);
void naming_free(struct naming *naming);

#endif
