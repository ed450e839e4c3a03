/* `memtrace -p PID` and `memtrace -- COMMAND`. */
#pragma once

#include "app/cli/arguments.h"

#define EXIT_LEAKED 23
#define EXIT_DOUBTED 24

/* Prints its own errors, and returns the exit status. */
int trace_run(const struct arguments *arguments, const struct selection *selection);
