/* The tree of names that a build of jemalloc numbers its MIBs by. */
#pragma once

#include "binary/code/code.h"

struct mib_names;

/* NULL if the file has no such tree. */
struct mib_names *mib_names_read(const struct object *object, struct code *code);
/* Does nothing with NULL. */
void mib_names_free(struct mib_names *names);
/* The MIB of a name of one or two parts, which may end in a dot. `names` may be NULL. */
struct mib_start mib_start_of(const struct mib_names *names, const char *name);

/* As in "arena.4096.purge", with numbers for the parts that are not known. `names` may be NULL. The
 * caller frees it. */
char *mib_name(const struct mib_names *names, const uint64_t *mib, size_t length);
