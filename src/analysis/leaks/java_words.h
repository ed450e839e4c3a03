/* The sentences of a diagnosis that only a JVM needs. */
#pragma once

#include "analysis/leaks/verdict.h"
#include "analysis/sums/profile_entry.h"

#include <stdio.h>

/* Each of these starts with a space, and may print nothing. */

/* What the growth of one of the JVM's parts means. */
void java_print_meaning(FILE *out, enum memory_part part);
/* Which native library or JDK method allocates for a suspect's Java method. */
void java_print_allocator(FILE *out, const struct catalog *catalog,
                          const struct profile_entry *suspect);
