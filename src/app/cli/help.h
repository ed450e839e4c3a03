/* The text of --help. */
#pragma once

#include "app/cli/arguments.h"

#include <stdio.h>

void help_print(enum subcommand subcommand, FILE *out);
