/* Turns the words of the command line into arguments. */
#pragma once

#include "app/cli/arguments.h"

/* `argv` is main's. Returns 0, or -EINVAL for wrong usage; free `out` either way. */
int arguments_parse(char *const *argv, struct arguments *out, struct error *error);
