/* `memtrace scan`: reads the heaps of running processes once, with no probes. */
#pragma once

#include "app/cli/arguments.h"

#include <stdio.h>

/* A scan that is cut short gives a report that says so, and is no failure. The caller ignores
 * SIGPIPE and SIGXFSZ. */
int scan_run(const struct arguments *arguments, FILE *out, struct error *error);
