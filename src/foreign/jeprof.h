#ifndef MEMTRACE_FOREIGN_JEPROF_H
#define MEMTRACE_FOREIGN_JEPROF_H

#include "foreign.h"

/* `jeprof_write` with or without its messages on stderr. */
void jeprof_write_profile(FILE *out, const struct answer *answer, bool warns);

#endif
