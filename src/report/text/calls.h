/* The calls of one stack, as text. */
#pragma once

#include "base/terminal.h"
#include "model/catalog.h"

/* Prints the innermost calls one a line, and runs the others together. */
void calls_print(FILE *out, const struct palette *palette, const struct catalog *catalog,
                 const struct calls *calls);
/* Prints the steps of a path of the view `holders`, from its root. */
void calls_print_path(FILE *out, const struct catalog *catalog, const struct calls *calls);
/* Follows the figures of blocks whose stack is only that of blocks like them. */
#define STACK_IS_INFERRED ", stack inferred"
/* A line that says why a stack does not reach its root, if it does not. */
void calls_print_ending(FILE *out, const struct stack *stack);
/* Where a stack was: its leaf, then the program's innermost calls. The caller frees it. */
char *calls_brief(const struct catalog *catalog, const struct stack *stack);
