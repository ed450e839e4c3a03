/* `memtrace export`: a recording in the format of another tool. */
#pragma once

#include "app/cli/arguments.h"

/* The caller ignores SIGPIPE and SIGXFSZ, so that a closed pipe or a size limit is an error like
 * any other. */
int export_run(const struct arguments *arguments, struct error *error);
