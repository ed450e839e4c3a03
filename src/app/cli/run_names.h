/* Text that describes a run. The caller frees each result. */
#pragma once

#include "app/cli/arguments.h"

#include <time.h>

/* memtrace.NAME.DATE-TIME.db, with a number added if a file of that name exists. */
char *default_recording_path(const struct arguments *arguments, time_t now);
/* The words, quoted so that a shell would read the same ones. */
char *quoted_command_line(char *const *argv);
