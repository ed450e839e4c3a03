/* Names for a recording that was made without debug files. */
#ifndef MEMTRACE_LATE_NAMES_H
#define MEMTRACE_LATE_NAMES_H

#include "catalog.h"
#include "symbol.h"

/* Names anew, in memory, each location that has no source line and whose module's debug file the
 * search finds. Locations and stacks keep their numbers. Does nothing with NULL. */
void late_names_add(struct catalog *catalog, const struct debug_search *search);

#endif
