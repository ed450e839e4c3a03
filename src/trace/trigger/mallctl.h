/* jemalloc's control functions. */
#pragma once

#include "trace/trigger/files.h"

/* Adds those that the process's calls reach to the wanted entries. */
void mallctl_want(struct searched_files *files);
/* Gives each by-MIB place of the file its MIBs. Returns the names, or NULL if none were read. */
struct mib_names *mallctl_name_mibs(struct searched_file *file);
