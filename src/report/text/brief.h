/* Stacks on one line each, by the program's own calls. */
#pragma once

#include "report/text/printer.h"

/* "parse (server.c:34) < handle < serve", in about so many columns. It starts at the first own call
 * from the index `site` on. The caller frees it. */
char *brief_stack(struct report *report, const struct stack *stack, size_t site, size_t room);
/* A line for each of the `top` heaviest places, with all the stacks that end there. */
void brief_print_places(struct report *report, const struct profile *profile, unsigned top,
                        enum rank rank);
