/* Says why a process cannot be traced. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

#define FOREIGN_REMEDY "memtrace traces x86-64 programs; use a 64-bit build"

int proc_check_traceable(pid_t pid, struct error *error);
