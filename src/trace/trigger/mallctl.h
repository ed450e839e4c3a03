/* jemalloc's control functions. */
#pragma once

#include "trace/trigger/files.h"

/* Adds those that the process's calls reach to the wanted entries. */
void mallctl_want(struct files *files);
/* Reads the plan's names if it has a by-MIB place, and gives each such place its MIBs. */
void mallctl_name_mibs(struct code *code, struct trigger_plan *plan);
