/* Names for a recording that was made without debug files. */
#pragma once

#include "binary/symbol/symbolizer.h"
#include "model/catalog.h"

/* Names anew, in memory, each location that has no source line and whose module's debug file the
 * search finds. Locations and stacks keep their numbers. Does nothing with NULL. */
void catalog_resymbolize(struct catalog *catalog, const struct debug_search *search);
