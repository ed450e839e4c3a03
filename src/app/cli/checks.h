/* Which options go together, and what they imply. */
#pragma once

#include "app/cli/arguments.h"

/* Fills in the defaults that depend on other options. Returns 0, or -EINVAL for wrong usage. */
int arguments_check(struct arguments *arguments, struct error *error);
