/* A profile as a section of a report. */
#pragma once

#include "report/text/printer.h"

void stacks_print_profile(struct report *report, const char *title, const struct profile *profile);
/* An entry of a list is the stack's number, the caller's words, and the stack. The first tells
 * whether the stack was printed before, for the second. */
bool stacks_print_number(struct report *report, const struct stack *stack);
void stacks_print_calls(struct report *report, const struct stack *stack, enum metric metric,
                        bool repeated);
/* Prints the calls that these profiles share, and leaves them out of the stacks from then on. */
void stacks_print_shared(struct report *report, const struct profile *profiles, size_t count);
unsigned stacks_brief_top(const struct report *report);
