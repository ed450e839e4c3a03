/* The calls of one stack, as text. */
#pragma once

#include "base/terminal.h"
#include "model/catalog.h"

enum calls_form {
    CALLS_WHOLE,     /* every call, by its whole name */
    CALLS_FROM_LEAF, /* short names, and no calls that only start the program or a thread */
    CALLS_FROM_OWN,  /* likewise, and from the program's innermost own call on */
};

/* A report that lists all stacks also has all of each. Time is spent in the leaf, whoever wrote it,
 * but memory belongs to the code that asked for it. */
enum calls_form calls_form_of(enum metric metric, unsigned top);
/* Prints the innermost calls one a line, and runs the others together. */
void calls_print(FILE *out, const struct palette *palette, const struct catalog *catalog,
                 const struct calls *calls, enum calls_form form);
/* Prints the steps of a path of the view `holders`, from its root. */
void calls_print_path(FILE *out, const struct catalog *catalog, const struct calls *calls);
/* Follows the figures of blocks whose stack is only that of blocks like them. */
#define STACK_IS_INFERRED ", stack inferred"
/* A line that says why a stack does not reach its root, if it does not. */
void calls_print_ending(FILE *out, const struct stack *stack);
