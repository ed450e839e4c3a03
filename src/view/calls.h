#ifndef MEMTRACE_VIEW_CALLS_H
#define MEMTRACE_VIEW_CALLS_H

#include "catalog.h"

#include <stdio.h>

/* Prints a stack to its root: the innermost calls one a line, the others run together. */
void calls_print(FILE *out, const struct catalog *catalog, const struct stack *stack);
/* Ends a line with where a stack was: the innermost calls of the program, after the kernel's. */
void calls_print_brief(FILE *out, const struct catalog *catalog, const struct stack *stack);

#endif
