/* Says why a process cannot be traced or scanned. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

/* `verb` is what was to be done to it: "trace" or "scan". */
int proc_check_target(pid_t pid, const char *verb, struct error *error);
