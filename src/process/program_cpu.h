/* Refuses a program that is for another CPU than this memtrace, or that emulates one. */
#pragma once

#include "base/base.h"

/* `path` may be a link in /proc. The message starts "cannot VERB SUBJECT". Returns
 * -ENOTSUP, or 0 even for a file that cannot be read. */
int program_check_cpu(const char *path, const char *verb, const char *subject, struct error *error);
