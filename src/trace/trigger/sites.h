/* Turns the wanted entries of a file into places. */
#pragma once

#include "trace/trigger/files.h"

/* Comes after the places of USDT probes have been added. */
int sites_place(struct searched_files *files, struct searched_file *file, struct error *error);
