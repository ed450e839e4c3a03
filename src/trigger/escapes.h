/* The functions that show a thread to leave its calls without returning. */
#ifndef MEMTRACE_TRIGGER_ESCAPES_H
#define MEMTRACE_TRIGGER_ESCAPES_H

#include "files.h"

/* Adds them to the wanted entries. */
void escapes_want(struct files *files);

#endif
