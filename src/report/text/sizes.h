/* The histogram of the sizes of allocations. */
#pragma once

#include "report/text/printer.h"

/* Prints nothing if no sizes are known. */
void sizes_print(const struct report *report);
