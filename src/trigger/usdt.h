/* The probes that a file declares in .note.stapsdt. */
#ifndef MEMTRACE_TRIGGER_USDT_H
#define MEMTRACE_TRIGGER_USDT_H

#include "files.h"

/* Adds a place for each site of the trigger's probe, in every eligible file. */
int usdt_place(struct files *files, const struct trigger *trigger, struct error *error);

#endif
