/* `memtrace diff`: what changed between two recordings, or two parts of one. */
#pragma once

#include "app/cli/arguments.h"

int diff_run(const struct arguments *arguments, struct error *error);
