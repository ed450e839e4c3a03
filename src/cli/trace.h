/* `memtrace -p PID` and `memtrace -- COMMAND`. */
#ifndef MEMTRACE_CLI_TRACE_H
#define MEMTRACE_CLI_TRACE_H

#include "arguments.h"

#define EXIT_LEAKED 23
#define EXIT_DOUBTED 24

/* Prints its own errors, and returns the exit status. */
int trace_run(const struct arguments *arguments, const struct selection *selection);

#endif
