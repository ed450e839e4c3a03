/* Turns the wanted entries of a file into places. */
#pragma once

#include "trace/trigger/files.h"

/* Comes after the places of USDT probes have been added. */
int sites_place(struct files *files, struct file *file, struct error *error);
