/* `memtrace -p PID` and `memtrace -- COMMAND`. */
#pragma once

#include "app/cli/arguments.h"

/* Prints its own errors, and returns the exit status. */
int trace_run(const struct arguments *arguments);
