/* Refuses a program that is for another CPU than this memtrace, or that emulates one. */
#pragma once

#include "base/base.h"

/* `path` may be a link in /proc. `action` is what was to be done, as in "scan process 42". Returns
 * -ENOTSUP, or 0 even for a file that cannot be read. */
int program_check_cpu(const char *path, const char *action, struct error *error);
