#ifndef MEMTRACE_VIEW_CALLS_H
#define MEMTRACE_VIEW_CALLS_H

#include "catalog.h"

#include <stdio.h>

/* Prints a stack to its root: the innermost calls one a line, the others run together. */
void calls_print(FILE *out, const struct catalog *catalog, const struct stack *stack);
/* Where a stack was: its leaf, then the program's innermost calls. The caller frees it. */
char *calls_brief(const struct catalog *catalog, const struct stack *stack);

#endif
