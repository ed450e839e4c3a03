/* The probes that a file declares in .note.stapsdt. */
#pragma once

#include "trace/trigger/files.h"

/* Adds a place for each site of the trigger's probe, in every eligible file. */
int usdt_place(struct searched_files *files, const struct trigger *trigger, struct error *error);
