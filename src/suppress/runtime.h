/* The blocks that the C and C++ runtimes keep for themselves until the process ends. */
#ifndef MEMTRACE_SUPPRESS_RUNTIME_H
#define MEMTRACE_SUPPRESS_RUNTIME_H

#include "catalog.h"

/* False for what they hand to the program, such as the result of strdup or fopen. */
bool runtime_keeps(const struct catalog *catalog, const struct stack *stack);
/* Whether libc allocated it in code that has no name, so that `runtime_keeps` cannot tell. */
bool runtime_hides(const struct catalog *catalog, const struct stack *stack);

#endif
