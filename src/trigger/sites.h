/* Turns the wanted entries of a file into places. */
#ifndef MEMTRACE_TRIGGER_SITES_H
#define MEMTRACE_TRIGGER_SITES_H

#include "files.h"

/* Comes after the places of USDT probes have been added. */
int sites_place(struct files *files, struct file *file, struct error *error);

#endif
