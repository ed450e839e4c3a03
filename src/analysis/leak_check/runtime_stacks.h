/* The stacks under which the C and C++ runtimes allocate for themselves. */
#pragma once

#include "model/catalog.h"

/* What a runtime keeps the blocks for, which decides how many of them are no leak. */
enum keeping {
    KEEPS_NOTHING,     /* it hands them to the program, as strdup and fopen do */
    KEEPS_ONCE,        /* no repeated call adds to them */
    KEEPS_BUFFERS,     /* of streams */
    KEEPS_ENTRIES,     /* of a list to which each call adds as many bytes as the program likes */
    KEEPS_HANDLES,     /* one for each library, or for each group of handlers or keys */
    KEEPS_SETUP,       /* a few for each service or time zone */
    KEEPS_LOOKUPS,     /* one for each place in which a file was looked for */
    KEEPS_THREADS,     /* one for each thread's stack, until that is unmapped */
    KEEPS_THREAD_DATA, /* a library's thread-local storage, likewise */
    KEEPING_COUNT
};

enum keeping runtime_keeping(const struct catalog *catalog, const struct stack *stack);
/* Whether a mapping with this stack is that of a new thread. */
bool runtime_starts_thread(const struct catalog *catalog, const struct stack *stack);
/* Whether glibc allocated it in code that has no name, so that `runtime_keeping` cannot tell. */
bool runtime_hides(const struct catalog *catalog, const struct stack *stack);
