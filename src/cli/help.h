/* The text of --help. */
#ifndef MEMTRACE_CLI_HELP_H
#define MEMTRACE_CLI_HELP_H

#include "arguments.h"

void help_print(enum subcommand subcommand, FILE *out);

#endif
