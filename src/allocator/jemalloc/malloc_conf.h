/* The options that a process gives jemalloc from outside. */
#pragma once

#include "process/process_code.h"

/* Whether jemalloc's options, as in "prof:true", have this in a variable or in /etc/malloc.conf. */
bool malloc_conf_has(const struct process_code *code, const char *option);
