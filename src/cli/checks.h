/* Which options go together, and what they imply. */
#ifndef MEMTRACE_CLI_CHECKS_H
#define MEMTRACE_CLI_CHECKS_H

#include "arguments.h"

/* Fills in the defaults that depend on other options. Returns 0, or -EINVAL for wrong usage. */
int arguments_check(struct arguments *arguments, struct error *error);

#endif
